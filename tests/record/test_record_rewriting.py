"""Stand-ins go where the rules say, consistently, and nowhere else."""

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.support.errors import InvalidFile
from harness.support.paths import PORTS
from harness.transcripts.record.jsontext import KEEP, edit
from harness.transcripts.record.rewrite import Rewriter
from harness.transcripts.record.rules import load_rules

PLACES = {
    "home": "/tmp/room-x7/home",
    "tmp": "/tmp/room-x7/tmp",
    "socket": "/tmp/room-x7/tmp/tmux-0/conform",
    "tmux": "/opt/tools/bin/tmux",
    "host": "buildbox",
}
COMMON = load_rules(Path("no-such-port")).rules
PYTHON = load_rules(PORTS / "py").rules

pids = st.integers(2, 4_194_304)
generations = st.text("0123456789abcdef", min_size=12, max_size=32)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=10,
)


def rewritten(value, rules=COMMON, tool=""):
    return json.loads(Rewriter(rules, PLACES).line(json.dumps(value), tool))


def nested(value, depth):
    for _ in range(depth):
        value = {"text": json.dumps(value)}
    return value


def unnested(value, depth):
    for _ in range(depth):
        value = json.loads(value["text"])
    return value


@given(st.lists(pids, min_size=1, max_size=6), st.integers(0, 3), st.sampled_from([int, str]))
def test_pids_keep_their_identity_and_type_at_any_depth(real, depth, spelling):
    panes = {"panes": [{"pid": spelling(pid)} for pid in real]}
    stored = [each["pid"] for each in unnested(rewritten(nested(panes, depth)), depth)["panes"]]
    order = list(dict.fromkeys(real))
    assert stored == [spelling(1001 + order.index(pid)) for pid in real]


@given(pids)
def test_a_number_in_pane_text_is_not_a_pid(pid):
    text = f"{pid}\nanswer: {pid}"
    stored = rewritten({"pid": pid, "text": text, "lines": [str(pid)], "width": pid})
    assert stored == {"pid": 1001, "text": text, "lines": [str(pid)], "width": pid}


@given(generations, generations, pids, pids, st.floats(0, 99), st.floats(0, 99))
def test_two_runs_are_stored_alike(one, other, pid, other_pid, took, other_took):
    def run(generation, pid, elapsed):
        result = {"generation": generation, "pid": pid, "elapsed": elapsed, "at": f"<{generation}>"}
        message = {"structuredContent": result, "content": [{"text": json.dumps(result)}]}
        return Rewriter(COMMON, PLACES).line(json.dumps(message))

    stored = run(one, pid, took)
    assert stored == run(other, other_pid, other_took)
    assert stored.count("3f9a1c") == 4


@given(generations, pids)
def test_rewriting_twice_changes_nothing_more(generation, pid):
    once = rewritten({"generation": generation, "pid": pid, "cwd": PLACES["home"] + "/project"})
    assert once == {"generation": "3f9a1c", "pid": 1001, "cwd": "/home/user/project"}
    assert rewritten(once) == once


@given(st.text("0123456789abcdef", min_size=10, max_size=10), st.integers(5, 40))
def test_a_marker_is_found_wherever_the_line_wraps(marker, width):
    def rows(marker):
        line = f"set-option -p @s_{marker} and more"
        return [line[at : at + width] for at in range(0, len(line), width)]

    stored = rewritten({"whole": f"@s_{marker}", "rows": rows(marker)}, PYTHON)
    assert stored == {"whole": "@s_0000000001", "rows": rows("0000000001")}


@given(json_values, st.sampled_from([None, 1]), st.booleans())
def test_only_the_replaced_bytes_change(other, indent, ascii_only):
    def spelt(value):
        return json.dumps([other, {"needle": value}, other], indent=indent, ensure_ascii=ascii_only)

    assert edit(spelt(12), lambda key, _: 7 if key == "needle" else KEEP) == spelt(7)
    assert edit(spelt(12), lambda *_: KEEP) is None


def test_the_servers_spelling_survives_beside_a_stand_in():
    line = r'{"timeout": 30.0,"url":"a\/b" , "pid":77, "quote":"\u0022"}'
    assert Rewriter(COMMON, PLACES).line(line) == line.replace("77", "1001")


def test_paths_are_replaced_whole():
    text = "tmux -S{socket} in {home}/project, not {home}work".format(**PLACES)
    assert rewritten({"text": text}) == {
        "text": "tmux -S/tmp/tmux-1000/conform in /home/user/project, not /tmp/room-x7/homework"
    }


def test_back_ends_agree_on_what_is_disclosed():
    sandbox = {**PLACES, "tmp": "/tmp", "home": "/home/user", "host": "host"}
    rewriters = [Rewriter(COMMON, places) for places in (PLACES, sandbox)]
    assert len({each.line(r'{"description": "As in \/tmp\/a"}') for each in rewriters}) == 1
    assert rewriters[0].applied == rewriters[1].applied


def test_a_missing_generation_stays_missing():
    assert rewritten({"generation": None}) == {"generation": None}


def test_a_race_is_settled_and_disclosed_whichever_way_it_went():
    for output in (["2 passed"], ["2 passed", "$ "]):
        rewriter = Rewriter(PYTHON, PLACES)
        stored = rewriter.line(json.dumps({"output": output}), "run_command")
        assert stored == '{"output": ["2 passed"]}'
        assert "next-prompt" in [rule.name for rule in rewriter.applied]
    assert rewritten({"output": ["a", "$ "]}, PYTHON, "capture_pane") == {"output": ["a", "$ "]}


def test_a_random_order_of_keys_is_sorted():
    rewriter = Rewriter(load_rules(PORTS / "swift").rules, PLACES)
    assert rewriter.line('{"b":1,"a":{"d":1,"c":2}}') == '{"a":{"c":2,"d":1},"b":1}'


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ('kind = "pid"\ntext = "("', "rules.mine.text: not a regular expression"),
        ('kind = "pid"', "rules.mine: a rule finds its values in one way"),
        ('kind = "pid"\nvalue = "1"', "'keys' is a dependency of 'value'"),
        ('kind = "race"\ntext = "x"', "rules.mine: a race must say where it is"),
        ('kind = "pdi"\ntext = "x"', "Did you mean 'pid'"),
    ],
)
def test_a_bad_rule_is_named(tmp_path, rule, said):
    text = f'format = 1\n[rules.mine]\nsays = "x"\nstand_in = "1"\n{rule}\n'
    (tmp_path / "stand-ins.toml").write_text(text)
    with pytest.raises(InvalidFile, match=re.escape(said)):
        load_rules(tmp_path)


@pytest.mark.outside
@pytest.mark.parametrize("port", sorted(path.parent.name for path in PORTS.glob("*/port.toml")))
def test_a_ports_rules_leave_nothing_volatile_in_the_sites_recording(port):
    rewriter = Rewriter(load_rules(PORTS / port).rules, {})
    if not (folder := os.environ.get("CONFORM_TEST_RECORDINGS")):
        pytest.fail("$CONFORM_TEST_RECORDINGS does not name the docs site's transcripts")
    steps = json.loads(Path(folder, f"{port}.json").read_text())["steps"]
    stored = "".join(rewriter.line(json.dumps(step), step["tool"]) for step in steps)
    times = r"\b17[7-9]\d{7}\b|(?<![\d.])\d+\.0*[1-9]\d+\b"
    ids = r"[0-9a-f]{32}|tmux1_[\w-]{20}|pid\W+(?!100\d\b)\d+|pts/(?!10\d)"
    assert re.findall(f"{times}|{ids}", stored) == []
