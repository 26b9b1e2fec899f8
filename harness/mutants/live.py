"""Faults that only a running server can have: hangs, crashes, orphans, and yes without doing."""

from harness.mutants.base import live_mutant

live_mutant("server.answers", "example/borrowed", "never-answers")
live_mutant("server.answers", "example/borrowed", "crashes")
live_mutant("server.answers", "example/borrowed", "crashes-at-start")
live_mutant("server.bounded", "example/borrowed", "endless-line")
live_mutant("server.bounded", "example/borrowed", "floods-stdout")
live_mutant("mcp.stdout-only", "example/borrowed", "banner")
live_mutant("kill.effect", "effect/kill-pane", "pretends-to-kill")
live_mutant("keys.arrive", "effect/keys", "pretends-to-type")
live_mutant("run.output", "example/checks", "pretends-to-run")
live_mutant("witness.arguments", "run/syntax-comment", "pretends-to-run")
live_mutant("readonly.unchanged", "readonly/wait", "unsets-display")
live_mutant("lifecycle.release", "lifecycle/cancel-wait", "leaves-a-waiter")
live_mutant("lifecycle.release", "lifecycle/cancel-wait", "keeps-polling")
live_mutant("lifecycle.exit", "example/borrowed", "ignores-eof")
live_mutant("lifecycle.borrowed", "example/borrowed", "kills-tmux-at-exit")
live_mutant("startup.policy", "startup/mistyped-policy", "ignores-policy")
