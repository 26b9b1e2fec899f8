"""Did the keys, the arguments or the signal arrive, exactly as they were given?"""

from collections.abc import Iterator

from harness.evidence.view import Call, Step, View, has_only_rows
from harness.findings.finding import Finding, broken, check, declared, held, verdict
from harness.model.keys import Kind
from harness.model.state import State, rows_with

# A program sends the first of these to ask for the other two around each paste.
_ASK_FOR_BRACKETS = "\x1b[?2004h"
_PASTE_START = "\x1b[200~"
_PASTE_END = "\x1b[201~"


def witnessed(call: Step, name: str) -> str | None:
    """What a fixture added to that witness file during the step. None if none were recorded."""
    if not call.before or not call.after or has_only_rows(call.after):
        return None
    earlier = call.before.witness.get(name, "")
    return call.after.witness.get(name, "").removeprefix(earlier)


def keys_owed(call: Call) -> str | None:
    """The text that the call's pane must get, if the step says."""
    if call.expect.keys is not None:
        return call.expect.keys
    text: str | None = call.args.get("text")
    return text


@check("keys.arrive", "convention.keys-in-mode")
def keys_arrive_exactly(view: View) -> Iterator[Finding]:
    for call in view.successes_on("keys.arrive"):
        recorder = f"keys-{call.pane}"
        got = witnessed(call, recorder)
        if got is None or not call.after:
            continue
        if recorder in call.after.witness:
            yield _recorded_keys(view, call, got).judging("keys")
        elif _pane_reacted(call):
            yield held("keys.arrive", call, "the pane records no keys, but it reacted to them")


def _recorded_keys(view: View, call: Call, got: str) -> Finding:
    """Judge the bytes that record-keys got in the call's pane."""
    wanted = keys_owed(call)
    if wanted is None and "buffer" in call.args and call.before:
        wanted = call.before.buffers.get(call.args["buffer"])
    if wanted is None:  # a key's name does not say which bytes it stands for
        kind = _how_they_were_lost(call)
        return verdict("keys.arrive", call, got, kind, given=call.args.get("key"))
    forms = _forms_of(view, call, wanted)
    is_in_mode = _was_in_a_mode(call)
    clause = "convention.keys-in-mode" if is_in_mode else "keys.arrive"
    if got in forms:
        return held(clause, call)
    given = call.args.get("key", wanted)
    if got:
        lacks_only_brackets = _without_brackets(got) in [_without_brackets(form) for form in forms]
        aspect = "brackets" if lacks_only_brackets else "text"
        return broken(clause, call, "altered", aspect, expected=forms[0], actual=got, given=given)
    if is_in_mode and view.declares("keys_in_mode", "taken"):
        return declared(clause, call, "keys_in_mode", "taken")
    kind = _how_they_were_lost(call)
    found = broken(clause, call, kind, expected=forms[0], actual=got, given=given)
    if is_in_mode:
        return found.settled_by('keys_in_mode = "taken"')
    return found


def _was_in_a_mode(call: Call) -> bool:
    pane = call.pane_in(call.before)
    return bool(pane and pane.in_mode)


def _pid_in(state: State | None, call: Call) -> int | None:
    pane = call.pane_in(state)
    return pane.pid if pane else None


def _how_they_were_lost(call: Call) -> Kind:
    """The kind of finding for keys of which none reached their pane."""
    assert call.after
    for name in call.after.witness:
        if name.startswith("keys-") and witnessed(call, name):
            return "wrong-target"
    return "not-done"


def _without_brackets(text: str) -> str:
    return text.replace(_PASTE_START, "").replace(_PASTE_END, "")


def _forms_of(view: View, call: Call, text: str) -> list[str]:
    """The bytes that may arrive for the text, the usual ones first."""
    enter = "\r" if call.args.get("enter") else ""
    if not call.operation.does_in_tmux("paste-buffer"):
        return [text + enter]
    # tmux pastes a line feed as a carriage return unless told otherwise. Either will do.
    bodies = [text, text.replace("\n", "\r")]
    bare = [body + enter for body in bodies]
    if enter:
        bare.append(text + "\n")
    if not text or not _asked_for_brackets(view, call):
        return bare

    # Inside the brackets an Enter is only more text, and enters nothing.
    bracketed = [_PASTE_START + body + _PASTE_END + enter for body in bodies]
    wants_brackets = _wants_brackets(view, call)
    if wants_brackets is None:
        return bare + bracketed
    if not wants_brackets:
        return bare
    # In a mode, tmux asks the mode's screen, and not the program's, whether to bracket.
    if _was_in_a_mode(call):
        return bare + bracketed
    return bracketed


def _wants_brackets(view: View, call: Call) -> bool | None:
    """What the call says, or else the adapter. None if both leave it open."""
    if "bracket" in call.args:
        return bool(call.args["bracket"])
    if view.declares("paste_brackets", "sent"):
        return True
    if view.declares("paste_brackets", "never"):
        return False
    return None


def _asked_for_brackets(view: View, call: Call) -> bool:
    """Whether the pane's present program has asked for brackets, since its terminal was reset."""
    pane = call.pane
    pid = _pid_in(call.before, call)
    has_asked = False
    for step in view.steps[: call.index]:
        for fed in step.observed.fed:
            if fed.pane == pane and _ASK_FOR_BRACKETS in fed.text:
                has_asked = _pid_in(step.after, call) == pid
        for words in (step.log.plain, *step.log.commands):
            if {"send-keys", "-R", pane} <= set(words):
                has_asked = False
    return has_asked


def synchronized_with(call: Call) -> list[str]:
    """The other panes that plain tmux would send the call's keys to."""
    target = call.pane_in(call.before)
    is_typed = call.operation.kind == "input" and call.operation.does_in_tmux("send-keys")
    if not is_typed or not target or not target.synchronized:
        return []
    rows = rows_with(call.before, "window", target.window)
    return sorted({row.pane for row in rows if row.synchronized} - {target.pane})


@check("convention.synchronized-keys")
def keys_spread_if_the_port_says_so(view: View) -> Iterator[Finding]:
    for call in view.successes_on("keys.arrive"):
        others = synchronized_with(call)
        if not others or not view.declares("synchronized_keys", "spread"):
            continue
        sent = witnessed(call, f"keys-{call.pane}")
        missed = []
        for pane in others:
            if not _is_behind_a_zoom(call, pane) and witnessed(call, f"keys-{pane}") != sent:
                missed.append(pane)
        yield verdict("convention.synchronized-keys", call, not missed, "not-done", missed=missed)


def _is_behind_a_zoom(call: Call, pane: str) -> bool:
    """Whether a zoom hides the pane. tmux spreads keys only to the panes that it draws."""
    return any(row.zoomed and not row.active for row in rows_with(call.before, "pane", pane))


def _pane_reacted(call: Call) -> bool:
    if call.screen_before != call.screen_after:
        return True
    return call.pane_in(call.before) != call.pane_in(call.after)


@check("witness.arguments")
def the_fixture_got_its_arguments(view: View) -> Iterator[Finding]:
    for call in view.successes():
        got = witnessed(call, "args")
        if call.expect.arguments is None or got is None:
            continue
        # record-args writes each argument in brackets, on a line of its own.
        wanted = "".join(f"[{argument}]\n" for argument in call.expect.arguments)
        kind: Kind = "altered" if got else "not-done"
        found = verdict(
            "witness.arguments", call, got == wanted, kind, "program", expected=wanted, actual=got
        )
        yield found.judging("arguments")


@check("witness.arguments")
def a_signal_is_seen_by_a_later_wait(view: View) -> Iterator[Finding]:
    """tmux keeps a signal that nothing waits for, and shows it to the next wait alone."""
    for signal in view.successes_on("witness.arguments"):
        if signal.observed.is_signalled is not None:
            yield _signalled(signal, signal.observed.is_signalled).judging("signalled")
        for wait in view.calls_on("wait.verdict"):
            is_same = wait.args.get("channel") == signal.args["channel"]
            is_later = wait.index > signal.index and is_same
            if is_later and wait.expect.found and wait.answer.status == "success":
                yield _signalled(signal, wait.answer.fields.get("found") is not False)


def _signalled(signal: Call, holds: bool) -> Finding:
    channel = signal.args["channel"]
    return verdict("witness.arguments", signal, holds, "not-done", "signal", channel=channel)
