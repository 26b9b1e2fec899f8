"""`conform explore`, on a sound server and on ones whose faults need a history."""

import os
import signal
import tomllib
from random import Random

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.adapters.ports import find_port
from harness.contract.operations import operations
from harness.explore.deck import shuffled_patterns
from harness.explore.episode import Episode
from harness.explore.moves import Move
from harness.explore.shrinking import shrink
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.stored import to_json
from harness.runs.load import load_run
from harness.sandbox.choose import choose_isolation
from harness.scheduling.installs import install
from harness.scheduling.kept import sandbox_for
from harness.scheduling.request import Request, RequestedSubject
from harness.support.paths import CONTRACTS
from harness.support.progress import silent

pytestmark = [pytest.mark.long, pytest.mark.slow]


def requests_of(done):
    specs = []
    for cell in done.run["cells"]:
        specs += [to_json(step.spec) for step in done.recording(cell["scenario"]).steps]
    return [(spec.get("op"), spec.get("tmux", [""])[0], spec.get("expect")) for spec in specs]


def test_the_same_seed_gives_the_same_steps_and_writes_only_to_its_folder(conform):
    runs = [
        conform("explore", "reference", "--steps", 40, "--seed", seed, "--out", out)
        for seed, out in ((3, "first"), (3, "second"), (4, "third"))
    ]
    assert [done.status for done in runs] == [0, 0, 0]
    assert "Seed 3: 40 steps played." in runs[0].stdout
    assert requests_of(runs[0]) == requests_of(runs[1]) != requests_of(runs[2])
    assert {path.name for path in conform.folder.iterdir()} == {"first", "second", "third"}


def test_an_episode_with_no_call_is_no_cell_so_that_the_run_opens(conform):
    # Which seed begins with a step of the user's changes as the contract grows.
    for seed in range(30):
        done = conform("explore", "reference", "--steps", 1, "--seed", seed)
        if done.status != 0:
            break
    assert done.run["exploration"]["steps"] == 1
    assert (done.status, load_run(done.folder).cells) == (3, [])


def test_a_world_that_is_entered_on_the_way_counts_and_can_be_entered_again():
    request = Request([Target(find_port("reference"))], [])
    isolation = choose_isolation("auto", [], silent)[0]
    (prepared,) = install(request, [RequestedSubject(0, DEFAULT_TMUX)], isolation, silent).values()
    with sandbox_for(prepared) as sandbox:
        episode = Episode(prepared, sandbox, "explore/test", None)
        episode.play(Move("begin", "plain"))
        episode.play(Move("enter", "options"))
        for kind in ("enter", "leave", "enter"):
            episode.play(Move(kind, "dead"))
            episode.play(Move("call", "pane_info"))
        assert not episode.finish().failures
    assert (episode.worlds_met["options"], episode.worlds_met["dead"]) == (3, 2)


@pytest.fixture
def forgetful(fixture_port):
    """It maps little, so that a short exploration meets its fault."""
    port = fixture_port("caches-captures")
    kept = ("capture", "list_panes", "clear_pane", "select_pane")
    path = port / "surfaces/1.toml"
    surface = tomllib.loads(path.read_text())
    surface["operations"] = {name: surface["operations"][name] for name in kept}
    path.write_text(tomlkit.dumps(surface))
    return port


def test_a_failure_shrinks_to_a_file_that_fails_and_is_known_once_listed(conform, forgetful):
    words = ("explore", forgetful, "--steps", 60, "--seed", 1)
    done = conform(*words)
    assert (done.status, done.clauses("fail")) == (1, {"capture.text"})
    (file,) = (done.folder / "explore").iterdir()
    assert len(tomllib.loads(file.read_text())["steps"]) <= 6
    (cell,) = [cell for cell in done.run["cells"] if cell["outcome"] == "fail"]
    again = conform(*cell["rerun"][1:], "--out", "again")
    assert (again.status, again.clauses("fail")) == (1, {"capture.text"})
    assert conform("baseline", forgetful, "--run", "again").status == 0
    assert conform(*cell["rerun"][1:], "--out", "known").status == 0


def test_a_server_that_never_starts_ends_the_exploration(conform, fixture_port):
    done = conform("explore", fixture_port("crashes-at-start"), "--seed", 1)
    assert (done.status, done.clauses("fail")) == (1, {"server.answers"})


def test_ctrl_c_keeps_what_was_found(conform, forgetful, eventually):
    words = ("explore", forgetful, "--minutes", 5, "--seed", 1, "--out", "run")
    process = conform.start(*words, start_new_session=True)
    eventually(lambda: list(conform.folder.glob("run/recordings/*/*")))
    os.killpg(process.pid, signal.SIGINT)
    assert conform.finish(process).status == 3
    run = load_run(conform.folder / "run")
    assert run.interrupted
    assert run.cells


def test_sigkill_leaves_no_explorer(conform, fixture_port, descendants, eventually):
    # Each explorer waits for its server far longer than this test does, with nothing to send.
    port = fixture_port("never-reads", startup_seconds=600)
    process = conform.start("explore", port, "--jobs", 2, "--isolation", "none")

    def servers():
        commands = descendants(process.pid).values()
        return [command for command in commands if command.endswith("/server ")]

    try:
        eventually(lambda: len(servers()) == 2)
        running = descendants(process.pid)
    finally:
        process.kill()
        process.wait()
    process.stdout.close()
    process.stderr.close()
    # The living processes, of which an orphan is under the first of all.
    eventually(lambda: not running.keys() & descendants(0).keys(), 60)


def test_a_dead_explorer_ends_the_exploration_with_an_error(
    conform, fixture_port, descendants, eventually
):
    port = fixture_port("never-reads", startup_seconds=600)
    process = conform.start("explore", port, "--jobs", 2, "--isolation", "none")

    def servers_under(pid):
        return [each for each in descendants(pid).values() if each.endswith("/server ")]

    try:
        eventually(lambda: len(servers_under(process.pid)) == 2)
        running = descendants(process.pid)
        holders = [pid for pid in running if servers_under(pid)]
        os.kill(max(holders, key=lambda pid: len(descendants(pid))), signal.SIGKILL)
        done = conform.finish(process)
    finally:
        process.kill()
    assert done.status == 3
    assert "An explorer died." in done.stdout
    eventually(lambda: not running.keys() & descendants(0).keys(), 60)


def test_explorers_share_the_steps_out(conform):
    done = conform("explore", "reference", "--steps", 21, "--seed", 3, "--jobs", 2)
    assert (done.status, done.run["exploration"]["steps"]) == (0, 21)
    seeds = {cell["scenario"].split("-")[1] for cell in done.run["cells"]}
    assert len(seeds) == 2


def test_the_deck_has_a_pattern_for_each_operation_and_each_argument_that_can_vary():
    patterns = shuffled_patterns(list(operations()), Random(1))
    assert {each.operation for each in patterns} == operations().keys()
    assert {("search", "match_case"), ("press_key", "input-off"), ("run", "timed-out")} <= {
        (each.operation, each.detail) for each in patterns
    }
    for pattern in patterns:
        moves = pattern.make(Move("call", pattern.operation), pattern.detail, Random(1))
        assert (moves[0].name, moves[-1].kind) == (pattern.operation, "call")
        assert len(moves) >= 2 or pattern.is_one_call


def test_every_case_is_of_an_operation_and_in_the_deck():
    dealt = {
        (each.operation, each.detail) for each in shuffled_patterns(list(operations()), Random(1))
    }
    cases = tomllib.loads((CONTRACTS / "exploring.toml").read_text())["cases"]
    assert cases.keys() <= operations().keys()
    for operation, names in cases.items():
        assert {(operation, name) for name in names if name != "usual"} <= dealt


@settings(max_examples=50, derandomize=True, database=None)
@given(st.sets(st.integers(1, 30), max_size=3))
def test_shrinking_keeps_just_the_moves_that_the_failure_needs(needed):
    moves = [Move("begin", "zoomed"), *(Move("call", "split", count=n) for n in range(1, 32))]
    failing = [moves]

    def attempt(candidate):
        if needed <= {move.count for move in candidate}:
            failing.append(candidate)
            return candidate
        return None

    shrink(moves, attempt, lambda: True)
    assert [move.count for move in failing[-1]] == [0, *sorted(needed), 31]
    assert failing[-1][0].name == "plain"
