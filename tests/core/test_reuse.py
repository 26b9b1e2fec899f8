"""Keeping a server alive across scenarios must not change a verdict."""

import pytest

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
    logs = (done.recording(cell["scenario"])["servers"][0] for cell in done.run["cells"])
    return sum("reused_after" in log for log in logs)


@pytest.mark.parametrize("borrows", [False, True])
def test_reuse_and_fresh_agree(conform, fixture_port, borrows):
    port = fixture_port(borrows_tmux=borrows)
    kept = conform("run", port, *SOME, "--jobs", 1, "--out", "kept")
    fresh = conform("run", port, *SOME, "--jobs", 1, "--fresh", "--out", "fresh")
    assert kept.status == 0
    assert kept.verdicts() == fresh.verdicts()
    assert reused(kept) >= 4
    assert reused(fresh) == 0


def test_a_failure_that_shows_only_on_reuse_is_a_warning_that_names_its_past(conform, fixture_port):
    names = ("listing/odd-directory-tab", "listing/odd-directory-newline")
    port = fixture_port("wrong-after-first-use")
    done = conform("run", port, "--scenario", names[0], "--scenario", names[1], "--jobs", 1)
    (warning,) = done.having("warn", "fail")
    assert (warning["clause"], warning["scenario"]) == ("reuse.independent", names[1])
    assert warning["findings"][0]["actual"]["served_before"] == [names[0]]
    assert done.status == 0


def test_repeats_that_disagree_are_named_flaky(conform, fixture_port):
    port = fixture_port("wrong-after-first-use")
    done = conform(
        "run", port, "--scenario", "listing/odd-directory-tab", "--repeat", 2, "--jobs", 1
    )
    assert done.run["flaky"] == [done.run["cells"][0]["id"]]
    assert "FLAKY" in done.stdout
