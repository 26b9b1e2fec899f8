"""Faults that real releases of the Python port have: found where they are, and only there."""

import pytest

pytestmark = [pytest.mark.releases, pytest.mark.slow]

MENDED = [
    ("0.1.0a6", "wait/wrapped", "wait.verdict"),
    ("0.1.0a6", "wait/pane-dies", "wait.ended"),
    ("0.1.0a18", "wait/cursor-row", "wait.verdict"),
    ("0.1.0a18", "lifecycle/cancel-run", "lifecycle.release"),
    *(
        (release, scenario, clause)
        for release in ("0.1.0a6", "0.1.0a18")
        for scenario, clause in (
            ("literal/name-format", "name.exact"),
            ("literal/directory-alias", "create.directory"),
            ("effect/missing-directory-session", "call.refused"),
        )
    ),
]
STILL_THERE = [
    ("literal/keys-help", "keys.arrive"),
    ("literal/keys-semicolon", "keys.arrive"),
    ("target/grouped-twin", "call.accepted"),
    ("listing/odd-directory-newline", "call.accepted"),
    ("listing/locale-c", "state.unchanged"),
    ("run/bash-tab", "witness.arguments"),
    ("run/open-quote", "run.status"),
    ("effect/dead-pane-keys", "call.refused"),
    ("run/long-output-screen", "run.scrollback"),
]


@pytest.fixture(scope="module")
def outcomes(conform_once):
    found = {}
    for release in ("0.1.0a6", "0.1.0a18", "0.1.0a22"):
        names = {scenario for bad, scenario, _ in MENDED if release in (bad, "0.1.0a22")}
        if release == "0.1.0a22":
            names |= {scenario for scenario, _ in STILL_THERE}
        chosen = [word for name in sorted(names) for word in ("--scenario", name)]
        done = conform_once("run", f"py@{release}", *chosen, "--no-baseline", "--jobs", 1)
        assert not done.having("error"), done.stdout
        found |= {(release, r["scenario"], r["clause"]): r["outcome"] for r in done.run["results"]}
        found |= {(release, cell["scenario"]): cell["outcome"] for cell in done.run["cells"]}
    return found


@pytest.mark.parametrize(("release", "scenario", "clause"), MENDED)
def test_a_mended_fault_shows_on_its_release_and_not_on_the_current_one(
    outcomes, release, scenario, clause
):
    assert outcomes[release, scenario, clause] in ("fail", "warn")
    assert outcomes["0.1.0a22", scenario, clause] == "pass"
    assert outcomes["0.1.0a22", scenario] == "pass"


@pytest.mark.parametrize(("scenario", "clause"), STILL_THERE)
def test_a_fault_of_the_current_release_is_found(outcomes, scenario, clause):
    assert outcomes["0.1.0a22", scenario, clause] in ("fail", "warn")
