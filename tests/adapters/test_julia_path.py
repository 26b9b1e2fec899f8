"""The whole Julia path, on real Julia and a fixture: Pkg, the launcher, the sandbox, targets."""

from pathlib import Path

import pytest

from harness.install import conda

FIXTURE = Path(__file__).parents[1] / "fixtures/julia"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(conda.subdir() != "linux-64", reason="Julia is locked for linux-64 only"),
]


@pytest.fixture(scope="module")
def finished(conform_once):
    scenarios = ("--scenario", "example/*", "--scenario", "target/stale")
    return conform_once("run", "julia", "--from", FIXTURE, *scenarios, "--jobs", "1")


def test_the_examples_and_stale_targets_pass(finished):
    assert finished.status == 0, finished.stdout
    assert [cell["outcome"] for cell in finished.run["cells"]] == ["pass"] * 3
    assert {"target.stale", "run.output", "lifecycle.borrowed"} <= finished.clauses("pass")


def test_what_it_lacks_is_unsupported(finished):
    assert finished.clauses("unsupported") == {"split.effect", "run.status"}


def test_it_is_labelled_as_what_really_ran(finished):
    assert f"julia 0.0.0-fixture (local checkout {FIXTURE}" in finished.stdout
    badge = (finished.folder / "badges/julia.svg").read_text()
    assert "local build" in badge
    assert "passing" not in badge
