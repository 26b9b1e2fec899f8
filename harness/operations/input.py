"""Did the keys, the arguments or the signal arrive, exactly as they were given?"""

from collections.abc import Iterator

from harness.evidence.findings import Finding, check, declared, held, verdict
from harness.evidence.view import Call, View
from harness.model.wire import dig
from harness.support.text import brief


def witnessed(call: Call, name: str) -> str | None:
    """What a fixture wrote down during the call; None if there is no such witness."""
    if not call.before or not call.after or "witness" not in call.after:
        return None
    earlier = call.before["witness"].get(name, "")
    return call.after["witness"].get(name, "").removeprefix(earlier)


@check("keys.arrive", "convention.keys-in-mode")
def keys_arrive_exactly(view: View) -> Iterator[Finding]:
    for call in view.successes_on("keys.arrive"):
        recorder = f"keys-{call.args['pane']}"
        got = witnessed(call, recorder)
        if got is None or not call.after:
            continue
        if recorder in call.after["witness"]:
            yield _recorded_keys(view, call, got).judging("keys")
        elif _pane_reacted(call):
            yield held("keys.arrive", call, "the pane records no keys, but it reacted to them")


def _recorded_keys(view: View, call: Call, got: str) -> Finding:
    wanted = call.expect.get("keys", call.args.get("text"))
    if wanted is None and "buffer" in call.args and call.before:
        wanted = call.before["buffers"].get(call.args["buffer"])
    if wanted is None:  # a key's name does not say which bytes it stands for
        return verdict("keys.arrive", call, got, f"{call.name} reported success; nothing arrived")
    # tmux pastes a line feed as a carriage return unless told otherwise; either will do.
    same = got == wanted or (
        call.operation.does_in_tmux("paste-buffer") and got == wanted.replace("\n", "\r")
    )
    arrived = f"{brief(got, 40)} arrived" if got else "nothing arrived"
    summary = f"{call.name} reported {brief(wanted, 40)} sent; {arrived}"
    if not call.pane_in(call.before).get("in_mode"):
        return verdict("keys.arrive", call, same, summary, wanted, got).in_detail(got, len(got))
    if not same and not got and view.declares("keys_in_mode", "taken"):
        return declared("convention.keys-in-mode", call, "keys_in_mode", "taken")
    found = verdict("convention.keys-in-mode", call, same, summary, wanted, got)
    return found.formerly("keys.arrive").in_detail(got)


def _pane_reacted(call: Call) -> bool:
    pane = call.args["pane"]
    screens = [dig(state, "screens", pane) for state in (call.before, call.after)]
    return bool(screens[0] != screens[1] or call.pane_in(call.before) != call.pane_in(call.after))


@check("witness.arguments")
def the_fixture_got_its_arguments(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if "arguments" in call.expect and (got := witnessed(call, "args")) is not None:
            wanted = "".join(f"[{argument}]\n" for argument in call.expect["arguments"])
            ran = f"ran with {brief(got, 60)}" if got else "did not run"
            summary = f"{call.name}: record-args {ran}"
            found = verdict("witness.arguments", call, got == wanted, summary, wanted, got)
            yield found.judging("arguments").in_detail(got)


@check("witness.arguments")
def a_signal_is_seen_by_a_later_wait(view: View) -> Iterator[Finding]:
    """tmux keeps a signal that nothing waits for, and shows it to the next wait alone."""
    for signal in view.successes("signal_channel"):
        for wait in view.calls("wait_for_channel"):
            is_later = wait.index > signal.index and wait.args["channel"] == signal.args["channel"]
            if is_later and wait.expect.get("found") and wait.answer.status == "success":
                summary = "signal_channel reported success, and the next wait saw no signal"
                found = wait.answer.fields.get("found") is not False
                yield verdict("witness.arguments", signal, found, summary)
