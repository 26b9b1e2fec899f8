"""Keeping a server alive across scenarios must not change a verdict."""

import pytest

pytestmark = pytest.mark.long

SOME = [
    word
    for name in (
        "effect/window",
        "effect/buffer",
        "target/base-index",
        "listing/no-tmux",
        "listing/several",
        "restart/reads",
        "target/decoy",
    )
    for word in ("--scenario", name)
]


def reused(done):
    logs = (done.recording(cell["scenario"]).servers[0] for cell in done.run["cells"])
    return sum(log.reused_after is not None for log in logs)


@pytest.mark.parametrize("borrows", [False, True])
def test_reuse_and_fresh_agree(conform, fixture_port, borrows):
    port = fixture_port(borrows_tmux=borrows)
    kept = conform("run", port, *SOME, "--jobs", 1, "--out", "kept")
    fresh = conform("run", port, *SOME, "--jobs", 1, "--fresh", "--out", "fresh")
    assert kept.status == 0
    assert kept.verdicts() == fresh.verdicts()
    assert reused(kept) >= 4
    assert reused(fresh) == 0


def test_a_short_run_starts_one_server_unless_jobs_says_otherwise(conform):
    words = ("run", "reference", "--scenario=effect/keys", "--scenario=effect/paste")
    assert reused(conform(*words)) == 1
    assert reused(conform(*words, "--jobs=2")) == 0


def test_a_failure_that_shows_only_on_reuse_fails_and_can_be_played_again(conform, fixture_port):
    names = ("effect/keys", "effect/paste")
    done = conform(
        "run", fixture_port("types-once"), *(f"--scenario={n}" for n in names), "--jobs=1"
    )
    (failure,) = done.having("fail", "warn")
    assert (done.status, failure["clause"], failure["scenario"]) == (1, "keys.arrive", names[1])
    assert failure["served_before"] == [names[0]]
    recording = done.recording(names[1])
    assert recording.servers[0].reused_after == [names[0]]
    assert any("send_text" in line for line in recording.earlier[0].requests)

    rerun = next(cell["rerun"] for cell in done.run["cells"] if cell["scenario"] == names[1])
    again = conform(*rerun[1:], "--out", "again")
    assert (again.status, again.clauses("fail")) == (1, {"keys.arrive"})
    assert conform("judge", done.folder, "--out", "judged").clauses("fail") == {"keys.arrive"}


def test_repeats_that_disagree_are_named_flaky(conform, fixture_port):
    port = fixture_port("wrong-after-first-use")
    done = conform(
        "run", port, "--scenario", "listing/odd-directory-tab", "--repeat", 2, "--jobs", 1
    )
    assert done.run["flaky"] == [done.run["cells"][0]["id"]]
    assert "FLAKY" in done.stdout


@pytest.mark.releases
def test_the_signal_that_rs_keeps_from_an_earlier_scenario_is_known(conform):
    names = ("lifecycle/timeout-kept-channel", "wait/channel", "wait/channel-signalled")
    chosen = [f"--scenario={name}" for name in names]
    done = conform("run", "rs", *chosen, "--repeat", 2, "--jobs", 1)
    assert done.status == 0, done.stdout
    known = [result for result in done.having("known") if result["clause"] == "wait.verdict"]
    assert {result["scenario"] for result in known} == set(names)


@pytest.mark.parametrize("jobs", [1, 2])
def test_protocol_scenarios_share_a_new_process_but_for_the_one_that_cancels(conform, jobs):
    names = ("effect/keys", "protocol/calls", "protocol/catalog", "protocol/messages")
    words = [f"--scenario={name}" for name in names]
    done = conform("run", "reference", *words, "--protocol=2025-11-25", "--jobs", jobs)
    assert done.status == 0
    served = [done.recording(name).servers[0].reused_after for name in names]
    assert served == [None, None, None, ["protocol/catalog"]]
