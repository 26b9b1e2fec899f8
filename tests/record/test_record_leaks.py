"""The leak check sees through escapes and wraps, and raises no false alarm."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.support.paths import PORTS
from harness.transcripts.record import host, leaks
from harness.transcripts.record.leaks import find_leaks
from harness.transcripts.record.rules import load_rules

ENCODINGS = {
    "json": json.dumps,
    "json in an object": lambda text: json.dumps({"said": text}),
    "slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "code points": lambda text: "".join(f"\\u{ord(char):04x}" for char in text),
    "percent": lambda text: quote(text, safe=""),
    "every byte": lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
}
WRAPS = {
    "rows": lambda rows: rows,
    "rows with their ends": lambda rows: [row + "\n" for row in rows],
    "text": "\n".join,
    "terminal text": "\r\n".join,
}
names = st.text("bcdfgjkqvwxz", min_size=5, max_size=12)
short_names = st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=4)


@st.composite
def planted(draw):
    """A secret, and text that holds it."""
    name = draw(names)
    return draw(
        st.sampled_from(
            [
                ([leaks.path_secret("it", f"/srv/{name}é")], f"cd /srv/{name}é/src"),
                ([leaks.value_secret("it", f"17-{name}")], f"generation 17-{name}."),
                (leaks.user_secrets(name, ""), f"owned by {name}, once"),
                (leaks.host_secrets(name, ""), f"on {name} today"),
            ]
        )
    )


@given(planted(), st.lists(st.sampled_from(sorted(ENCODINGS)), max_size=3))
def test_a_leak_is_found_under_layers_of_escapes(case, layers):
    secrets, text = case
    for layer in layers:
        text = ENCODINGS[layer](text)
    found = find_leaks({"steps": [{"text": text}]}, secrets)
    assert found
    assert "at steps[0].text" in found[0]


@given(
    planted(),
    st.sampled_from([None, "percent", "code points"]),
    st.integers(1, 30),
    st.sampled_from(sorted(WRAPS)),
)
def test_a_leak_is_found_wherever_its_line_wraps(case, layer, width, wrap):
    secrets, text = case
    text = ENCODINGS[layer](text) if layer else text
    rows = [text[at : at + width] for at in range(0, len(text), width)]
    assert find_leaks({"screen": WRAPS[wrap](rows)}, secrets)


@given(planted())
def test_a_leak_is_found_in_a_key(case):
    secrets, text = case
    assert find_leaks({"files": {text: 1}}, secrets) or "name" in secrets[0].what


@given(short_names)
def test_a_short_name_counts_only_where_names_stand(name):
    secrets = leaks.user_secrets(name, "") + leaks.host_secrets(name, "")
    innocent = {"text": f"$ {name} -q\n{name}s of {name}", "command": name, name: f"{name}@0"}
    assert find_leaks(innocent, secrets) == []
    for leak in (f"{name}@box:~$", f"me@{name}:~$", f"USER={name}", f"/tmp/pytest-of-{name}/x"):
        assert find_leaks({"text": leak}, secrets)
    assert find_leaks({"pane_title": name}, secrets)


@given(st.integers(2, 99_999))
def test_a_pid_counts_only_where_it_is_called_one(pid):
    secrets = leaks.pid_secrets([pid])
    assert find_leaks({"width": pid, "text": f"{pid} passed", "rapid": pid}, secrets) == []
    for leak in ({"childPid": pid}, {"shell_pid": str(pid)}, {"text": f"pid: {pid}"}):
        assert find_leaks(leak, secrets)


def test_any_spelling_of_the_runs_time_is_a_leak():
    secrets = [leaks.time_secret(1798207373.5, 1798207410.0)]
    for leak in (1798207380, 1798207380.25, "1798207409123", "at 2026-12-25T14:03:00Z"):
        assert find_leaks({"when": leak}, secrets)
    assert find_leaks([1767225600, "2026-12-25 checks started", 2**63], secrets) == []


def test_another_machines_home_is_a_leak_and_the_sandboxs_is_not():
    secrets = [leaks.other_homes("/home/user")]
    assert find_leaks({"cwd": "/home/user/project", "rows": ["/home/us", "er"]}, secrets) == []
    assert find_leaks({"cwd": "/Users/alice/src"}, secrets) == [
        'a home folder, "/Users/alice", at cwd'
    ]


def test_a_value_that_a_rule_would_replace_is_a_leak_from_any_run():
    secrets = host.rule_secrets(load_rules(Path("no-such-port")))
    assert find_leaks([{"pid": 1002, "generation": "3f9a1c"}, {"generation": None}], secrets) == []
    assert find_leaks({"text": '{"pid": 19406}'}, secrets) == [
        'a real pid (rule pid), "19406", at text.pid'
    ]


@pytest.mark.parametrize("name", ["ci", "py", "sh", "root", "tmux", "runner", "server", "ubuntu"])
def test_common_names_raise_no_alarm_in_the_committed_transcripts(name, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: name)
    monkeypatch.setattr("socket.gethostname", lambda: name)
    files = [json.loads(path.read_text()) for path in PORTS.glob("*/transcripts/example/*.json")]
    assert files
    assert find_leaks(files, host.name_secrets([])) == []


def test_a_name_that_is_part_of_a_mime_type_is_no_leak():
    secrets = leaks.user_secrets("plain", "")
    assert find_leaks({"mimeType": "text/plain"}, secrets) == []
    assert find_leaks({"text": "built by plain"}, secrets)
