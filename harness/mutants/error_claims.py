"""The reference server's errors that are untrue, each where it must break its clause."""

from harness.mutants.base import live_mutant

live_mutant("error.effects", "run/pane-removed", "says-that-nothing-was-ever-done")
live_mutant("error.effects", "effect/split-below", "denies-a-pane-that-it-made")
live_mutant("error.retry", "world/gone.reads", "always-says-to-retry")
live_mutant("error.retry", "effect/keys", "says-to-type-it-again")
