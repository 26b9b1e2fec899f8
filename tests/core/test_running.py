"""A plain run, from the command line to run.json."""

import json
import re
import shlex
import subprocess

import pytest
from jsonschema import validate

from harness.adapters.ports import port_names
from harness.install import provide_tools
from harness.model.ports import DEFAULT_TMUX
from harness.model.scenario import operation_of
from harness.scheduling.choosing import choose_scenarios
from harness.support.progress import silent
from harness.support.schemas import own_schema

EXAMPLES = ("--scenario", "example/*")


@pytest.fixture(scope="module")
def examples(conform_once):
    return conform_once("run", "reference", *EXAMPLES)


def test_the_examples_pass_on_what_they_examined(examples):
    assert examples.status == 0
    assert [cell["outcome"] for cell in examples.run["cells"]] == ["pass", "pass"]
    examined = {"create.effect", "layout.exact", "run.status", "run.output", "kill.effect"}
    assert examined | {"capture.text", "lifecycle.borrowed"} <= examples.clauses("pass")


def test_run_json_and_recordings_fit_their_schemas(examples):
    validate(examples.run, own_schema("run"))
    recording = examples.recording("example/checks")
    screens = []
    for state in recording.states:
        for screen in state.screens.values():
            screens += screen.visible
    assert any(line.startswith("2 passed") for line in screens), "real pytest ran in the pane"


def test_a_pipe_gets_no_colour(examples):
    assert "example/checks" in examples.stdout
    assert "\x1b" not in examples.stdout + examples.stderr


def test_the_reference_server_is_no_port(examples, conform):
    listed = json.loads(conform("list", "--json").stdout)
    assert [port["name"] for port in listed["ports"]] == port_names()
    assert len(listed["ports"]) == 10
    assert "example/borrowed" in {scenario["id"] for scenario in listed["scenarios"]}
    assert examples.clauses("pass") <= {clause["id"] for clause in listed["clauses"]}
    assert examples.run["subjects"][0]["is_port"] is False


@pytest.mark.parametrize("revision", ["2024-11-05", "2026-07-28"])
def test_both_openings_reach_the_tools(conform, revision):
    done = conform("run", "reference", "--scenario", "example/borrowed", "--protocol", revision)
    first = json.loads(done.recording("example/borrowed").servers[0].wire[0].text)
    assert first["method"] == ("server/discover" if revision > "2026" else "initialize")
    assert done.status == 0
    assert "capture.text" in done.clauses("pass")


def test_without_a_sandbox_the_users_tmux_is_still_untouched(conform, examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    env = {"HOME": str(folder), "TMUX_TMPDIR": str(folder), "PATH": "/usr/bin:/bin"}

    def tmux(*words):
        command = [provide_tools(DEFAULT_TMUX, silent).tmux, *words]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    inside = tmux("new-session", "-dPF", "#{socket_path},#{pid},0", "-s", "checks", "cat").strip()
    try:
        before = tmux("list-panes", "-aF", "#{session_name} #{pane_id} #{pane_pid}")
        user = {"TMUX": inside, "TMUX_PANE": "%0", "TMUX_TMPDIR": str(folder)}
        done = conform("run", "reference", *EXAMPLES, "--isolation", "none", "--jobs", 1, env=user)
        assert tmux("list-panes", "-aF", "#{session_name} #{pane_id} #{pane_pid}") == before
    finally:
        tmux("kill-server")
    assert done.verdicts() == examples.verdicts()
    assert "NOT ISOLATED" in done.stdout


def test_a_server_on_the_default_socket_is_caught(conform, fixture_port, bwrap):
    port = fixture_port(env={"REFERENCE_SOCKET": "{tmp}/tmux-1000/default"})
    done = conform("run", port, "--scenario", "target/decoy")
    wrong = [each for result in done.having("fail") for each in result["findings"]]
    assert "checks" in [finding.get("actual") for finding in wrong]


def test_a_failure_explains_itself_and_its_rerun_shows_it_again(conform, fixture_port):
    done = conform("run", fixture_port("crashes"), *EXAMPLES, "--jobs", 1)
    assert done.status == 1
    for part in ("exited with status 70", "about to crash"):
        assert part in done.stdout
    explained = conform(*re.search(r"`conform (explain .*?)`", done.stdout)[1].split()).stdout
    for part in ("server.answers", "list_panes", "about to crash"):
        assert part in explained
    line = next(line for line in explained.splitlines() if line.startswith("  rerun"))
    again = conform(*shlex.split(line)[2:])
    assert len(again.run["cells"]) == 1
    assert again.clauses("fail") == {"server.answers"}


def test_a_gap_is_done_in_tmux_and_is_no_pass(conform, fixture_port):
    port = fixture_port()
    (port / "surfaces/2.toml").write_text(
        'extends = "1"\nsince = "0.5"\n[gaps]\nsplit = "its split tool is left out here"\n'
    )
    done = conform("run", port, "--scenario", "example/checks", "--scenario", "effect/split-below")
    cells = {cell["scenario"]: cell for cell in done.run["cells"]}
    steps = done.recording("example/checks").steps
    assert [step.status for step in steps if operation_of(step.spec) == "split"] == ["unsupported"]
    assert done.verdicts()[cells["example/checks"]["id"], "run.output"] == "pass"
    assert cells["example/checks"]["gaps"] == 1
    assert cells["effect/split-below"]["outcome"] == "unsupported"


def test_a_run_that_examined_nothing_is_incomplete(conform, fixture_port):
    port = fixture_port()
    (port / "surfaces/2.toml").write_text('extends = "1"\nsince = "0.5"\nminimum_tmux = "9.9"\n')
    done = conform("run", port, *EXAMPLES)
    assert done.status == 3
    assert {cell["outcome"] for cell in done.run["cells"]} == {"unsupported"}
    assert "needs tmux 9.9" in done.stdout


@pytest.mark.parametrize(
    ("word", "chosen"),
    [
        ("mine/KEYS.TOML", ["mine/KEYS-one", "mine/KEYS-two"]),
        ("mine/KEYS.TOML:two", ["mine/KEYS-two"]),
        ("mine", ["mine/KEYS-one", "mine/KEYS-two"]),
    ],
)
def test_a_scenario_file_may_have_its_ending_in_capitals(tmp_path, word, chosen):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/KEYS.TOML").write_text(
        'title = "Mine"\n[cases.one]\n[cases.two]\n[[steps]]\nop = "list_panes"\n'
    )
    assert [each.id for each in choose_scenarios([str(tmp_path / word)], [])] == chosen


def test_a_new_run_replaces_only_what_a_run_writes(conform):
    conform("run", "reference", "--scenario", "effect/keys", "--out", "mine")
    notes = conform.folder / "mine/recordings/notes.txt"
    notes.write_text("keep")
    done = conform("run", "reference", "--scenario", "effect/paste", "--out", "mine")
    kept = [path.name for path in done.folder.glob("recordings/*/*")]
    assert kept == ["2025-11-25_effect_paste.json.gz"]
    assert notes.read_text() == "keep"
