"""A port author's loop, in a checkout of a fixture port whose release has a known bug."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.install.cache import CacheEntry
from harness.install.checkout import read_folder
from harness.install.tools import provide_python
from harness.support.progress import silent

SOUND = "in pieces_to_paste(text, enter"
BUGGY = 'in pieces_to_paste(text.removesuffix(";"), enter'
SHOWS_IT = ("--scenario", "literal/keys-semicolon")
GUIDE = Path(__file__).parents[2] / "docs/port-authors.md"
NEW_TOOL = '''
@tool({"pane": "string"})
def label_pane(_: Event, pane: str, label: str) -> Json:
    """Label a pane."""
    tmux("select-pane", "-t", pane, "-T", label)
    return {"pane": pane}
'''


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def release(fixture_port, conform_once):
    folder = fixture_port()
    edit(folder / "server/keys.py", SOUND, BUGGY)
    failed = conform_once("run", folder, *SHOWS_IT)
    assert failed.status == 1
    conform_once("baseline", "--run", failed.folder, "--reason", "A final ; is dropped.")
    return folder


@pytest.fixture
def checkout(release, conform, tmp_path):
    conform.folder = shutil.copytree(release / "server", tmp_path / "checkout")
    assert conform("init", release).status == 0
    return conform.folder


def test_a_known_bug_is_mended_recorded_and_caught_when_it_returns(conform, checkout, release):
    shipped = (release / "known.toml").read_text()
    known = conform("run", *SHOWS_IT)
    assert known.stdout.splitlines()[-1].startswith("Exit status 0. ")
    assert (known.status, known.clauses("known")) == (0, {"keys.arrive"})
    assert re.search(r"Known faults\n +Damages +final-semicolon", known.stdout)

    edit(checkout / "keys.py", BUGGY, SOUND)
    mended = conform("run", "--fault", "final-semicolon")
    assert (mended.status, mended.run["stale"]) == (0, [])
    assert mended.stdout.count("FIXED fixture final-semicolon") == 1

    assert "1 mended" in conform("baseline").stdout
    assert (release / "known.toml").read_text() == shipped

    edit(checkout / "keys.py", SOUND, BUGGY)
    back = conform("run", *SHOWS_IT)
    assert (back.status, back.clauses("fail")) == (1, {"keys.arrive"})
    assert back.stdout.splitlines()[-1] == "Exit status 1. Failed: 1 new fault."
    assert "it has come back" in back.stdout
    explained = conform("explain", "final-semicolon").stdout
    assert '"select 1" arrived' in explained
    assert re.search(r"(?s)it ran .*paste-buffer.*in tmux +tmux send-keys", explained)


def test_fail_fast_stops_and_last_failed_resumes(conform, checkout):
    three = ("literal/keys-help", "literal/keys-semicolon", "literal/keys-flag")
    chosen = [f"--scenario={name}" for name in three]
    stopped = conform("run", *chosen, "--no-baseline", "--fail-fast", "--jobs", 1)
    assert stopped.status == 1
    assert [cell["scenario"] for cell in stopped.run["cells"]] == list(three[:2])
    assert "It left out 1 cell." in stopped.stdout
    edit(checkout / "keys.py", BUGGY, SOUND)
    again = conform("run", "--last-failed")
    assert (again.status, [cell["scenario"] for cell in again.run["cells"]]) == (0, [three[1]])
    assert "nothing was run" in conform("run", "--last-failed").stdout


def test_the_guides_scenario_calls_a_tool_that_the_contract_lacks(conform, checkout):
    scenario = re.search(r"```toml\n(title = .*?)```", GUIDE.read_text(), re.S)[1]
    (checkout / "conformance/scenarios/label.toml").write_text(scenario)
    with (checkout / "tools.py").open("a") as source:
        source.write(NEW_TOOL)
    done = conform("run", "--scenario", "conformance/scenarios")
    outcomes = {cell["scenario"]: cell["outcome"] for cell in done.run["cells"]}
    assert (done.status, outcomes) == (0, {"scenarios/label": "pass"}), done.stdout + done.stderr


def test_drift_gives_the_lines_that_mend_it(conform, checkout, release):
    source = checkout / "keys.py"
    edit(source, "def send_text(", "def type_text(")
    edit(checkout / "running.py", "import send_text", "import type_text as send_text")
    drifted = conform("run", "--scenario", "literal/keys-help")
    assert drifted.status == 3
    file, line = re.search(r"send_keys is inherited from (.*):(\d+)\.", drifted.stdout).groups()
    assert Path(file).read_text().splitlines()[int(line) - 1].startswith("arguments = ")
    assert "`conform adapt --server " in drifted.stdout
    lines = re.search(r"port.toml:\n((?: {15}.*\n)+)", drifted.stdout)[1]
    with (checkout / "conformance/port.toml").open("a") as manifest:
        manifest.write(lines)
    assert conform("run", "--scenario", "startup/adapter").status == 0


def test_init_overwrites_nothing_and_list_describes_the_result(conform, checkout, release):
    own = checkout / "conformance/known.toml"
    own.write_text("format = 1  # mine\n")
    (checkout / "conformance/workflow.yml").unlink()
    again = conform("init", release)
    assert re.findall(r"Wrote (.*)", again.stdout) == ["conformance/workflow.yml"]
    assert own.read_text() == "format = 1  # mine\n"
    other = conform("init", "py")
    assert (other.status, "Nothing was changed" in other.stderr) == (2, True)
    described = conform("list", "conformance").stdout
    assert re.search(r"send_keys +send_text", described)
    assert re.search(r"final-semicolon +damages +unknown +A final ; is dropped", described)


def test_a_ready_port_runs_while_another_waits_and_ctrl_c_keeps_its_verdict(
    conform, fixture_port, eventually
):
    slow = fixture_port(name="slow")
    (slow / "server/unique.py").write_text(f"# {slow}\n")  # so that it is not installed yet
    inputs = read_folder(slow / "server").fingerprint, "server", provide_python(silent)["program"]
    with CacheEntry.of("slow", *inputs).locked("slow", silent):
        process = conform.start("run", slow, "reference", *SHOWS_IT)
        eventually(lambda: list(conform.folder.glob("reports/latest/recordings/*/*.gz")))
        os.kill(process.pid, signal.SIGINT)
        done = conform.finish(process)
    outcomes = {(cell["port"], cell["scenario"]): cell["outcome"] for cell in done.run["cells"]}
    assert outcomes == {("slow", "install"): "error", ("reference", SHOWS_IT[1]): "pass"}
    assert (done.status, done.run["interrupted"]) == (3, True)
    assert (done.folder / "index.html").is_file()
