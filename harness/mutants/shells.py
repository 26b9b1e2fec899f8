"""The reference server's faults with a user's shell, each where it must break its clause."""

from harness.mutants.base import live_mutant

_CAUGHT_BY = [
    ("runs-in-the-users-shell", "run.shell-survives", "world/bash-errexit.run"),
    ("turns-errexit-off", "run.shell-state", "world/zsh-errexit.run"),
    ("clears-the-users-traps", "run.shell-state", "world/bash-strict.run"),
    ("takes-a-users-variable", "run.shell-state", "world/bash.run"),
    ("trusts-the-name-of-a-program", "run.status", "world/shadowed.run"),
    ("types-the-command-in-double-quotes", "run.status", "world/bash.run"),
    ("loses-the-users-traps", "run.output", "run/inherited-trap"),
    ("restarts-a-shell-that-has-no-prompt", "run.shell-survives", "world/starting-shell.run"),
    ("drops-the-output-of-a-timeout", "run.partial-output", "run/partial-output"),
    ("matches-an-echo-after-all", "wait.echo", "echo/typed-at-a-prompt"),
    ("discounts-only-whole-words", "wait.echo", "echo/typed-after-a-word"),
    ("discounts-only-one-copy", "wait.echo", "echo/starting-shell"),
    ("discounts-only-what-was-entered", "wait.echo", "echo/typed-not-entered"),
    ("discounts-every-copy", "wait.verdict", "echo/within-output-entered"),
]

for fault, clause, scenario in _CAUGHT_BY:
    live_mutant(clause, scenario, fault)
