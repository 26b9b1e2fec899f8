"""One live wrong server of each family. `conform mutants` runs every fault of every family."""

import pytest

from harness.reference.server import careless, faults, lazy, untidy

# By the module that holds a family: a fault, a scenario, and a clause that it fails there.
SAMPLES = {
    faults: ("pretends-to-kill", "effect/kill-pane", "kill.effect"),
    lazy: ("adds-enter", "effect/keys", "keys.arrive"),
    untidy: ("types-into-the-last-pane", "effect/set-option", "state.unchanged"),
    careless: ("swaps-nothing", "effect/swap-panes", "effect.exact"),
}


def test_every_family_has_a_sample():
    families = {introduce.__module__ for introduce in faults.FAULTS.values()}
    assert {faults.FAULTS[fault].__module__ for fault, _, _ in SAMPLES.values()} == families


@pytest.mark.parametrize(("fault", "scenario", "clause"), SAMPLES.values())
def test_a_wrong_server_fails_where_a_sound_one_passes(
    conform, fixture_port, fault, scenario, clause
):
    done = conform("run", fixture_port(fault), "reference", "--scenario", scenario, "--jobs", 1)
    assert done.status == 1
    outcomes = {cell["port"]: cell["outcome"] for cell in done.run["cells"]}
    assert outcomes == {"fixture": "fail", "reference": "pass"}
    assert clause in done.clauses("fail")
