"""Is what a reply says about its own call true: how long it took, what it cut, why a wait ended?"""

import math
from collections.abc import Iterator

from harness.evidence.lines import drawn_rows, lines_of, without_whitespace
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict

_CLOCK_SLACK_SECONDS = 0.05
_ENTER_ALTERNATE = "\x1b[?1049h"
_LEAVE_ALTERNATE = "\x1b[?1049l"
_LOWEST_CEILING_SECONDS = 15  # a port may shorten a longer timeout, if its reply says so


def is_true_of(call: Call, field: str, wanted: object, said: object) -> Finding:
    return _holds(call, field, said == wanted, wanted, said)


def _holds(call: Call, field: str, is_right: object, wanted: object, said: object) -> Finding:
    return verdict(
        "reply.facts", call, is_right, "wrong-answer", field, expected=wanted, actual=said
    )


def _is_a_number(value: object) -> bool:
    return type(value) in (int, float)  # reply.fields reports any other


@check("reply.facts")
def times_are_true(view: View) -> Iterator[Finding]:
    for call in view.successes():
        sent = call.exchanges[0].line.at
        reply = call.exchanges[-1].reply_line
        if sent is None or reply is None or reply.at is None:
            continue
        took = reply.at - sent
        timeout = call.args.get("timeout")
        kept = call.answer.fields.get("kept_timeout")
        if timeout and kept is not None and _is_a_number(kept):
            shortest = min(timeout, _LOWEST_CEILING_SECONDS)
            is_right = shortest <= kept <= math.ceil(timeout)
            yield _holds(call, "kept_timeout", is_right, timeout, kept)
        for fields in (call.answer.fields, *call.answer.rows):
            seconds = fields.get("seconds")
            if seconds is None or not _is_a_number(seconds):
                continue
            least = 0.0
            if timeout and call.reports_a_timeout:
                least = 0.9 * min(timeout, _LOWEST_CEILING_SECONDS, took)
            is_right = least <= seconds <= took + _CLOCK_SLACK_SECONDS
            yield _holds(call, "seconds", is_right, round(took, 2), seconds)


@check("reply.facts")
def what_was_cut_is_counted_truly(view: View) -> Iterator[Finding]:
    for call in view.successes():
        fields = call.answer.fields
        counts = [name for name in ("dropped_lines", "dropped_bytes") if name in fields]
        if not counts or not all(_is_a_number(fields[name]) for name in counts):
            continue
        if call.maps("truncated"):
            is_cut = any(fields[name] > 0 for name in counts)
            yield is_true_of(call, "truncated", is_cut, fields.get("truncated", False))
        if "dropped_lines" in fields and (right := _lines_dropped(call)):
            said = fields["dropped_lines"]
            yield _holds(call, "dropped_lines", said in right, right[0], said)


def _lines_dropped(call: Call) -> list[int]:
    """Each count that would be right. There are none if the whole text is not known."""
    fields = call.answer.fields
    if not fields.get("truncated"):
        return []
    if call.operation.does_in_tmux("save-buffer") and call.observed.printed:
        whole = call.observed.printed.stdout
        return [len(whole.splitlines()) - len(str(fields.get("printed", "")).splitlines())]
    screen, pane = call.screen_after, call.pane_in(call.after)
    if call.operation.clause != "capture.text" or not screen or not pane:
        return []
    rows = drawn_rows(screen) if call.args.get("history") else screen.visible
    dropped = len(rows) - len(lines_of(fields.get("text", "")))
    # If no line is left, the screen's blank rows may be among those that were dropped.
    blank_rows = pane.height - len(screen.visible) if dropped == len(rows) else 0
    return list(range(dropped, dropped + blank_rows + 1))


def _is_on_the_alternate_screen(view: View, call: Call) -> bool | None:
    """It is told by what the pane was fed. None if that cannot tell, or it has changed back."""
    fed = ""
    for step in view.steps[: call.index + 1]:
        if isinstance(step, Call) and step.operation.changes_text:
            return None
        fed += step.fed_text(call.pane)
    if _LEAVE_ALTERNATE in fed or view.recording.scenario.explored or not view.live:
        return None
    return _ENTER_ALTERNATE in fed


@check("reply.facts")
def the_screen_in_use_is_named_truly(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if (
            call.maps("alternate")
            and (is_on := _is_on_the_alternate_screen(view, call)) is not None
        ):
            yield is_true_of(call, "alternate", is_on, call.answer.fields.get("alternate", False))


@check("reply.facts")
def a_wait_says_truly_how_it_ended(view: View) -> Iterator[Finding]:
    for call in view.successes_on("wait.verdict"):
        is_found = call.answer.fields.get("found") is True
        # wait.verdict speaks of a wrong verdict, and all else in the reply follows from that.
        if call.expect.found != is_found or not call.screen_before or not call.screen_after:
            continue
        yield from _flags_of_a_wait(view, call, is_found)
        yield from _text_of_a_wait(call, is_found)


def _stop_came(call: Call) -> bool:
    return "stop" in call.args and call.args["stop"] in call.fed_text(call.pane)


def _flags_of_a_wait(view: View, call: Call, is_found: bool) -> Iterator[Finding]:
    assert call.screen_before
    is_stopped = not is_found and _stop_came(call)
    truth = {"stopped": is_stopped, "timed_out": not is_found and not is_stopped}
    if _is_on_the_alternate_screen(view, call):
        del truth["timed_out"]  # a port may give the screen as its reason
    text = call.args.get("text", "")
    was_shown = bool(text) and text.lower() in "\n".join(call.screen_before.joined).lower()
    is_new = bool(text) and not was_shown and not call.args.get("regex")
    if is_new or is_found:
        truth["was_shown"] = False
    elif text and text in "\n".join(call.screen_before.visible):
        truth["was_shown"] = True
    if is_stopped or (is_found and is_new):
        truth["saw_output"] = True
    elif not call.observed.fed and call.screen_before == call.screen_after:
        truth["saw_output"] = False
    for field, wanted in truth.items():
        if call.maps(field):
            yield is_true_of(call, field, wanted, call.answer.fields.get(field, False))
    if call.maps("matched_index") and text and not is_stopped:
        index = 0 if is_found else None  # a step gives only one text
        yield is_true_of(call, "matched_index", index, call.answer.fields.get("matched_index"))


def _text_of_a_wait(call: Call, is_found: bool) -> Iterator[Finding]:
    assert call.screen_before and call.screen_after
    fields = call.answer.fields
    printed = call.fed_text(call.pane)
    # A line may have been written over, or have scrolled away, since the server read it.
    known = without_whitespace([*call.screen_before.joined, *call.screen_after.joined, printed])
    for field in ("matched", "text"):
        lines = lines_of(fields.get(field, ""))
        foreign = [line for line in lines if without_whitespace([line]) not in known]
        if call.maps(field) and "\x1b" not in printed:
            yield verdict("reply.facts", call, not foreign, "altered", field, lines=foreign)
    if call.maps("text") and is_found and printed:
        has_text = bool(lines_of(fields.get("text", "")))
        yield _holds(call, "text", has_text, "the pane's last lines", fields.get("text"))
    if call.maps("matched") and not _stop_came(call):
        matched = without_whitespace(lines_of(fields.get("matched", ""))).lower()
        awaited = "" if call.args.get("regex") else call.args.get("text", "")
        is_right = not matched
        if is_found:
            is_right = bool(matched) and without_whitespace([awaited]).lower() in matched
        if call.args.get("text") != "":
            yield _holds(
                call, "matched", is_right, awaited if is_found else "", fields.get("matched")
            )
