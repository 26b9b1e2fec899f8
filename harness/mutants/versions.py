"""The reference server's faults with other versions of tmux, and the clauses that they break."""

from harness.mutants.base import live_mutant

OLD_PROGRAM = "versions/mixed-old-program"
NEW_PROGRAM = "versions/mixed-new-program"
OLD_TMUX = "versions/old-3-2a"

_CAUGHT_BY = [
    ("takes-any-failure-for-no-tmux", "listing.complete", OLD_PROGRAM),
    ("reads-nothing-from-another-version", "capture.text", NEW_PROGRAM),
    ("types-nothing-into-another-version", "keys.arrive", NEW_PROGRAM),
    ("takes-a-failure-for-a-timeout", "wait.verdict", OLD_PROGRAM),
    ("lists-nothing-on-an-old-tmux", "listing.complete", OLD_TMUX),
    # The reference server's adapter states no floor, so no tmux is too old for it.
    ("refuses-a-tmux-that-it-claims", "call.accepted", OLD_TMUX),
    ("will-not-start-on-a-tmux-that-it-claims", "server.answers", OLD_TMUX),
]

for fault, clause, scenario in _CAUGHT_BY:
    live_mutant(clause, scenario, fault)
