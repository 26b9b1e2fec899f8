"""Servers that are careless with the user's shell, in real shells and real tmux."""

import pytest

from harness.contract.axes import named_choices
from harness.contract.operations import operations
from harness.contract.worlds import worlds


def test_each_value_and_edge_that_a_world_tries_exists():
    for world in worlds().values():
        for name in world.tries:
            assert named_choices(operations()["run"], [name]), (world.name, name)


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "scenario", "clause", "aspect", "trap"),
    [
        ("runs-in-the-users-shell", "world/bash-errexit.run", "run.shell-survives", "", "errexit"),
        ("turns-errexit-off", "world/zsh-errexit.run", "run.shell-state", "options", "shared-"),
        ("clears-the-users-traps", "world/bash-strict.run", "run.shell-state", "traps", "shared-"),
        ("discounts-only-one-copy", "echo/starting-shell", "wait.echo", "found", "typed-echo"),
    ],
)
def test_the_fault_is_found_and_its_trap_is_named(
    conform, fixture_port, fault, scenario, clause, aspect, trap
):
    done = conform("run", fixture_port(fault), "--scenario", scenario)
    (result,) = [each for each in done.having("fail", "warn") if each["clause"] == clause]
    assert {finding.get("aspect", "") for finding in result["findings"]} == {aspect}
    assert f"[{trap}" in done.stdout


@pytest.mark.long
def test_a_timeout_that_is_an_error_is_no_fault_for_lacking_output(conform, fixture_port):
    port = fixture_port(env={"REFERENCE_HABITS": "reports-a-timeout-as-an-error"})
    done = conform("run", port, "--scenario", "run/partial-output")
    assert done.status == 0
    assert done.clauses("unsupported") == {"run.partial-output"}
    # The command is still running, and the error admits that something may have been done.
    assert "error.effects" in done.clauses("pass")
