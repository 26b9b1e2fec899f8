"""The reference server's faults that show only under a disturbance."""

from harness.mutants.base import live_mutant

# A fault, the clause that it breaks, and a scenario in disturbed/ that shows it.
_CAUGHT_BY = [
    ("waits-for-tmux-for-ever", "stall.timeout", "stalled-past-its-timeout.wait_for_text"),
    ("freezes-with-tmux", "lifecycle.responsive", "stalled.list_panes"),
    ("takes-a-stall-for-an-end", "error.true", "stalled-past-its-timeout.wait_for_text"),
    ("types-after-a-cancellation", "stall.given-up", "stalled-and-cancelled.send_keys"),
    ("ignores-a-failed-capture", "capture.text", "target-goes.capture"),
    ("crashes-when-its-target-goes", "error.explains", "target-goes.capture"),
    ("waits-in-the-next-tmux", "wait.ended", "tmux-is-replaced.wait_for_text"),
    ("presses-enter-apart", "keys.reach", "synchronizing-begins.send_keys"),
    ("follows-in-two-reads", "follow.exact", "follow-flowing-filling"),
    ("types-in-the-next-tmux", "input.same-tmux", "tmux-is-replaced-before-input.paste"),
    ("drops-a-paste-at-exit", "state.unchanged", "client-leaves.paste"),
    ("times-out-without-a-last-look", "wait.last-look", "held-past-its-timeout.wait_for_text"),
    ("begins-a-wait-again", "call.timely", "command-fails.wait_for_text"),
    ("runs-on-after-a-respawn", "wait.ended", "target-respawns.run"),
    ("waits-on-after-a-cancellation", "stall.release", "stalled-and-cancelled.wait_for_text"),
    ("takes-a-killed-client-for-no-rows", "listing.complete", "answer-is-lost.list_panes"),
    ("sends-a-lost-command-again", "create.effect", "answer-is-lost.new_window"),
    ("says-a-lost-command-did-nothing", "error.effects", "answer-is-lost.send_keys"),
    ("takes-a-failure-for-no-tmux", "error.true", "answer-is-lost.capture"),
    ("stays-broken-after-a-failure", "call.accepted", "answer-is-lost.capture"),
    ("takes-the-newest-window-for-its-own", "reply.subject", "user-works-beside.new_window"),
    ("takes-any-wakening-for-a-signal", "wait.verdict", "waiter-is-killed.wait_for_channel"),
    ("takes-any-wakening-for-a-signal", "wait.ended", "channel-replaced"),
    ("reads-in-the-next-tmux", "capture.text", "tmux-is-replaced-under-a-handle.capture"),
    ("types-in-the-next-tmux", "target.stale", "tmux-is-replaced-under-a-handle.send_keys"),
    ("ignores-a-failed-rename", "name.exact", "command-is-rejected.changes"),
    ("takes-a-moved-window-for-gone", "error.true", "target-moves.rename_window"),
    ("always-says-to-retry", "error.retry", "tmux-crashes.send_keys"),
    ("blocks-on-a-long-input", "lifecycle.exit", "long-input-at-exit"),
    ("finishes-a-cancelled-batch", "stall.given-up", "cancelled-batch"),
]

for fault, clause, scenario in _CAUGHT_BY:
    live_mutant(clause, f"disturbed/{scenario}", fault)
live_mutant("convention.drains", "lifecycle/requests-before-eof", "drops-its-replies-at-exit")
live_mutant("promise.kept", "lifecycle/interrupt-during-run", "takes-no-key-during-a-run")
live_mutant("wait.verdict", "wait/channel-late-signal", "loses-a-late-signal")
live_mutant("follow.exact", "restart/cursor", "starts-afresh-from-a-strange-cursor")
live_mutant("keys.arrive", "world/brackets.inputs", "enters-inside-the-brackets")
live_mutant("call.accepted", "run/becoming-a-shell", "awaits-no-shell")
live_mutant("error.gone", "wait/pane-removed", "has-no-code-for-an-end")
live_mutant("error.retry", "wait/pane-removed", "always-says-to-retry")
live_mutant("call.timely", "versions/kept-stdout", "waits-for-the-end-of-output")
live_mutant("state.unchanged", "versions/failed-paste", "tidies-away-another-buffer")
live_mutant("error.true", "versions/mixed-old-program", "takes-a-failure-for-a-missing-target")
live_mutant("call.accepted", "restart/slow-exit", "answers-before-tmux-has-exited")
