"""`conform record`, as a user runs it, on copies of the reference server."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

ONCE = ("--repeat", 1)
FILES = ("protocol.json", "example/borrowed.json", "example/checks.json")
JULIA = Path(__file__).parents[1] / "fixtures/julia"


@pytest.fixture(scope="module")
def recorded(conform_once):
    """Two takes, which the command holds to be the same."""
    done = conform_once("record", "reference", "--out", "kept")
    assert done.status == 0, done.stderr
    return done.folder


@pytest.fixture
def kept(recorded, tmp_path):
    return Path(shutil.copytree(recorded, tmp_path / "kept"))


@pytest.fixture
def altered(fixture_port):
    """The reference server, after this code has run in its faults.py."""

    def make(code):
        folder = fixture_port("altered")
        with (folder / "server/faults.py").open("a") as faults:
            faults.write(f"\n\n@fault\ndef altered():\n    {code}\n")
        return folder

    return make


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def change(path, how):
    data = json.loads(path.read_text())
    how(data)
    path.write_text(json.dumps(data))


def refusal(conform, port, *options):
    done = conform("record", port, "--out", "new", *(options or ONCE))
    assert done.status == 1, done.stderr
    assert not done.folder.exists()
    return done.stderr


def test_the_generation_is_stored_as_a_stand_in_that_the_server_refuses(recorded):
    transcript = json.loads((recorded / "example/borrowed.json").read_text())
    (entry,) = (each for each in transcript["rewrites"] if each["kind"] == "generation")
    assert (entry["listed_by"], entry["refused_as"]) == ("list_panes", "stale_target")
    sent = [json.loads(line["text"]) for line in transcript["servers"][0]["wire"] if "part" in line]
    assert sent[-1]["params"]["arguments"] == {"pane": "%0", "generation": "3f9a1c"}
    assert transcript["recorded"]["version"] == "1"


def test_the_snapshot_has_every_page(recorded):
    from harness.reference.server import features

    protocol = json.loads((recorded / "protocol.json").read_text())["protocol"]
    assert len(protocol["resources"]) == len(features.RESOURCES) > 2
    assert len(protocol["prompts"]) == len(features.PROMPTS)


def test_files_check_the_same_however_saved_under_any_name_and_isolation(conform, kept):
    snapshot, borrowed, checks = (kept / name for name in FILES)
    snapshot.write_text(snapshot.read_text(), "utf-8-sig", newline="\r\n")
    borrowed.write_text(borrowed.read_text(), "utf-16")
    checks.write_text(json.dumps(json.loads(checks.read_text()), sort_keys=True))
    words = ("record", "reference", "--check", "--out", kept, "--isolation", "none")
    done = conform(*words, env={"LOGNAME": "overview"})
    assert (done.status, done.stdout.count(": the same")) == (0, 3), done.stdout + done.stderr


def test_check_names_each_kind_of_change_and_writes_nothing(conform, kept):
    snapshot, borrowed, checks = (kept / name for name in FILES)

    def change_schemas(data):
        tools = {tool["name"]: tool["inputSchema"] for tool in data["protocol"]["tools"]}
        tools["capture"]["required"] = []
        del tools["resize_pane"]["properties"]["width"]

    change(snapshot, change_schemas)
    replace(borrowed, "checks started\\\\n", "checks stalled\\\\n")
    replace(checks, '\\"generation\\": \\"3f9a1c\\"', '\\"generation\\": \\"77-1700000000\\"')
    replace(checks, '"/home/user/project"', '"%2Fhome%2Falice%2Fproject"')
    change(checks, lambda data: data.update(rewrites=data["rewrites"][1:]))
    (kept / "example/old.json").write_text("{}")
    before = [(kept / name).read_bytes() for name in FILES]
    done = conform("record", "reference", "--check", "--out", kept)
    assert done.status == 1
    for said in (
        "breaking: tools.capture.inputSchema.required",
        "compatible: tools.resize_pane.inputSchema.properties.width: added",
        "it does not count: protocol.json has other schemas for capture",
        "(capture).result.structuredContent.text:\n    -2026-01-01 checks stalled\n"
        "    +2026-01-01 checks started",
        'leak: a real generation (rule generation), "77-1700000000"',
        'leak: a home folder, "/home/alice"',
        'missing disclosure of the rewrite "tmux"',
        "no example has this name",
    ):
        assert said in done.stdout
    assert [(kept / name).read_bytes() for name in FILES] == before


def test_check_does_not_pass_for_want_of_files(conform):
    done = conform("record", "reference", "--check")
    assert (done.status, done.stdout.count("the file is missing")) == (1, 3)


@pytest.mark.parametrize("options", [(), ("--check",)])
def test_a_newer_format_is_neither_compared_nor_replaced(conform, kept, options):
    change(kept / "protocol.json", lambda data: data.update(format=2))
    done = conform("record", "reference", "--out", kept, *options)
    assert done.status == 2
    assert "protocol.json: format 2 is newer than this harness" in done.stderr


def test_a_judged_transcript_discloses_its_stand_ins_and_needs_its_snapshot(conform, kept):
    done = conform("judge", kept / "example/borrowed.json")
    assert done.status == 0, done.stdout
    pages = "".join(page.read_text() for page in done.folder.rglob("*.html"))
    assert "The generation was sent as the server listed it, and is stored as 3f9a1c." in pages
    replace(kept / "protocol.json", '"history"', '"scrollback"')
    done = conform("judge", kept / "example/borrowed.json")
    assert (done.status, "other schemas for capture" in done.stderr) == (2, True)


def test_a_failed_step_is_refused(conform, altered):
    port = altered('_replace("capture", lambda *_, **__: find("pane", "%99"))')
    assert "capture failed" in refusal(conform, port)


def test_a_missing_output_is_refused(conform, fixture_port):
    said = refusal(conform, fixture_port("alters-text"))
    assert 'capture lacks the expected output "2026-01-01 checks finished"' in said


def test_an_id_that_no_reply_returned_is_refused(conform, fixture_port):
    port = fixture_port()
    replace(port / "surfaces/1.toml", 'id = "{session.id}" }', 'id = "$0" }')
    faults = port / "server/tools.py"
    faults.write_text(faults.read_text() + HIDES_SESSION_IDS)
    replace(port / "surfaces/1.toml", '[records.row]\nsession = "$.session"\n', "[records.row]\n")
    assert 'kill names "$0", which no earlier reply returned' in refusal(conform, port)


HIDES_SESSION_IDS = """

def _hiding(function):
    def hidden(*args, **given):
        import json
        return json.loads(json.dumps(function(*args, **given)).replace('"$0"', '"checks"'))
    return hidden

for _name in ("create_session", "split", "list_panes"):
    TOOLS[_name] = TOOLS[_name]._replace(function=_hiding(TOOLS[_name].function))
"""


def test_the_stand_in_is_never_sent_for_a_real_generation(conform, fixture_port):
    port = fixture_port()
    replace(port / "surfaces/1.toml", '"{pane.handle}"', '"3f9a1c"')
    assert "would send the stand-in 3f9a1c, which no reply listed" in refusal(conform, port)


def test_a_server_that_accepts_the_stand_in_is_refused(conform, fixture_port):
    port = fixture_port()
    replace(port / "server/tmux.py", 'generation not in (None, row["generation"])', "False")
    replace(port / "server/tmux.py", "    if generation:", "    if False:")
    assert "not seen to refuse the stand-in generation 3f9a1c" in refusal(conform, port)


def test_leaks_are_refused(conform, altered, tmp_path):
    said = {"cwd": str(tmp_path).replace("/", "%2F"), "prompt": f"me@{socket.gethostname()}$"}
    port = altered(f'_alter("capture", lambda _: {said!r} | {{"at": time.time()}})')
    refused = refusal(conform, port)
    assert "example/borrowed.json would leak" in refused
    assert f'a path of this machine, "{tmp_path}"'[:60] in refused
    assert "a real time" in refused
    # A machine that is called "host" has the stand-in's name, which is no leak.
    assert ("the host name" in refused) is (socket.gethostname() != "host")


def test_a_value_with_no_rule_is_caught_by_the_second_take(conform, altered):
    port = altered('_alter("capture", lambda _: {"nonce": os.urandom(8).hex()})')
    refused = refusal(conform, port, "--repeat", 2)
    assert "differs between takes" in refused
    assert "(capture).result.structuredContent.nonce: was" in refused


def test_docs_export_checks_and_is_judged(conform, tmp_path):
    assert conform("record", "reference", "--format", "docs", *ONCE).status == 0
    path = tmp_path / "reports/docs/mcp-transcripts/reference.json"
    transcript = json.loads(path.read_text())
    assert list(transcript["contracts"]) == list(
        dict.fromkeys(step["tool"] for step in transcript["steps"])
    )
    assert transcript["steps"][0]["caption"] == "A new session, with one pane."
    change(path, lambda data: data["sandbox"]["rewritten"].pop("standIns"))
    replace(path, "checks started", "checks stalled")
    done = conform("record", "reference", "--format", "docs", "--check")
    assert done.status == 1
    assert "mcp-protocol/reference.json: the same" in done.stdout
    assert "missing disclosure: sandbox.rewritten.standIns" in done.stdout
    assert "(run).structuredContent.output:\n    -2026-01-01 checks stalled" in done.stdout


def shape(value):
    """Keys in order, and types. A layout is a string in either of tmux's spellings."""
    if isinstance(value, dict):
        return [(key, shape(each)) for key, each in value.items()]
    if isinstance(value, list):
        return [shape(each) for each in value[:1]]
    return "number" if type(value) in (int, float) else type(value)


@pytest.mark.outside
def test_the_python_export_has_the_sites_calls_and_shape(conform, tmp_path):
    if not (folder := os.environ.get("CONFORM_TEST_RECORDINGS")):
        pytest.fail("$CONFORM_TEST_RECORDINGS does not name the docs site's transcripts")
    path = tmp_path / "reports/docs/mcp-transcripts/py.json"
    path.parent.mkdir(parents=True)
    for neighbour in ("julia.json", "ruby.json"):  # Julia's is of the other example
        shutil.copy(Path(folder, neighbour), path.parent)
    done = conform("record", "py", "--format", "docs", *ONCE)
    assert done.status == 0, done.stderr
    assert conform("judge", path).status == 0
    ours, theirs = (json.loads(each.read_text()) for each in (path, Path(folder, "py.json")))
    assert (ours["generated"], ours["prompt"]) == ("conform record --format docs", theirs["prompt"])
    newest = json.loads(Path(folder, "ruby.json").read_text())
    assert [key for key in ours if key != "contracts"] == list(newest)
    assert ours.pop("reply").startswith('pytest -q printed "2 passed". cat checks.log printed')
    # That file is from before tmux's state was kept, and lacks the schemas and captions.
    del ours["contracts"], ours["tmuxBefore"], ours["sandbox"]["rewritten"]["standIns"]
    for step, their_step in zip(ours["steps"], theirs["steps"], strict=True):
        del step["tmux"], step["caption"]
        assert (step["tool"], step["arguments"]) == (their_step["tool"], their_step["arguments"])
        assert shape(step) == shape(their_step)
    assert shape(ours) == shape(theirs)


@pytest.fixture
def checkout(tmp_path):
    folder = Path(shutil.copytree(JULIA, tmp_path / "checkout"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *words], check=True)
    return folder


@pytest.mark.parametrize("options", [(), ("--check",)])
def test_a_dirty_checkout_is_refused(conform, checkout, options):
    (checkout / "README.md").write_text("changed")
    done = conform("record", "julia", "--from", checkout, *options)
    assert (done.status, "has uncommitted changes" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_checkout_is_bound_to_its_commit(conform, checkout, tmp_path, julia_packages):
    commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True)
    record = ("record", "julia", "--from", checkout, "--out", "kept")
    assert conform(*record).status == 0
    binding = json.loads((tmp_path / "kept/protocol.json").read_text())["recorded"]
    assert (binding["commit"], binding["dirty"]) == (commit.strip(), False)
    (checkout / "README.md").write_text("changed")
    done = conform(*record, "--check", "--allow-dirty")
    assert "recorded.dirty: was false, is now true" in done.stdout
