"""A pane's text over time: following it, piping it, scrolling back in it and clearing it."""

import math
from collections.abc import Iterator

from harness.evidence.lines import (
    drawn_rows,
    is_one_end,
    lines_of,
    may_cut,
    without_blank_lines,
    without_whitespace,
)
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import Screen, witnessed_in
from harness.operations.captures import history_is_nearly_full


@check("follow.exact", "history.limit", "promise.kept")
def each_new_line_comes_once(view: View) -> Iterator[Finding]:
    call_that_gave: dict[str, Call] = {}  # by cursor
    for call in view.successes_on("follow.exact"):
        got = without_blank_lines(lines_of(call.answer.fields.get("text", "")))
        screen = call.screen_after
        cursor = call.args.get("cursor")
        start = call_that_gave.get(str(cursor))
        if screen and cursor is None:
            # A first call may give the screen, or nothing.
            is_the_screen = without_whitespace(got) == without_whitespace(screen.visible)
            is_the_screen |= _is_a_fair_cut(call, without_blank_lines(screen.visible), got)
            yield _follows(call, not got or is_the_screen, "start", screen.visible, got)
        elif screen and (start is None or start.pane != call.pane):
            # It can know nothing of what came since a cursor that is not one of this pane's.
            says_so = call.answer.fields.get("missed")
            yield verdict("follow.exact", call, says_so, "not-refused", "cursor")
        elif screen and start:
            yield from _with_its_sequels(view, call, _gives_what_came_since(view, start, call, got))
        starts_afresh = cursor is None or call.answer.fields.get("missed")
        if screen and starts_afresh and view.promises("screen-first"):
            is_cut = call.answer.fields.get("truncated")
            is_kept = is_cut or without_whitespace(got) == without_whitespace(screen.visible)
            yield verdict("promise.kept", call, is_kept, "altered", "screen-first")
        # A cursor that is handed back still stands where it did, or a retry would lose lines.
        next_cursor = call.answer.fields.get("cursor", "")
        if next_cursor != cursor:
            call_that_gave[next_cursor] = call


def _with_its_sequels(view: View, call: Call, found: Finding) -> Iterator[Finding]:
    """The finding, and what follows from it for the other clauses about a cursor."""
    yield found
    if found.clause == "promise.kept":
        yield held("follow.exact", call)
    kept_its_place = found.status == "held" and history_is_nearly_full(call)
    if kept_its_place:
        yield held("history.limit", call)
    if view.promises("kept-place") and (kept_its_place or found.clause == "history.limit"):
        yield verdict("promise.kept", call, kept_its_place, "altered", "kept-place")


def _gives_what_came_since(view: View, start: Call, call: Call, got: list[str]) -> Finding:
    """Judge a call that follows a pane from the cursor which the call `start` gave."""
    then, now = start.screen_after, call.screen_after
    assert then and now
    steps_between = view.steps[start.index + 1 : call.index]
    printed = ""
    for step in steps_between:
        printed += step.fed_text(call.pane)
    new = without_blank_lines(lines_of(printed))

    if call.answer.fields.get("missed"):
        was, pane = start.pane_in(start.after), call.pane_in(call.after)
        has_another_program = was and pane and was.pid != pane.pid
        was_cleared = any(
            "clear-history" in words for step in steps_between for words in step.log.commands
        )
        # A server may keep its cursors in memory, so a new process cannot tell what was missed.
        is_a_new_server = any(step.server_action == "start" for step in steps_between)
        is_lost = (
            has_another_program
            or was_cleared
            or is_a_new_server
            or _lines_were_lost(then, now, new)
        )
        if not is_lost and history_is_nearly_full(call) and has_newest_lines(got, new):
            return broken("history.limit", call, "wrong-answer")
        return _follows(call, is_lost, "missed", new, got)

    most = call.args.get("last_lines")
    is_cut = call.answer.fields.get("truncated")
    if len("\n".join(new).encode()) >= call.args.get("most_bytes", math.inf):
        found = _keeps_the_last_bytes(call, new[-most:] if most else new, got)
        if found.status == "held" and is_cut:
            return _counts_what_it_dropped(call, new, got)
        return found
    if most and len(new) > most:
        end = new[-most:]
        if got == end and is_cut:
            return _counts_what_it_dropped(call, new, got)
        return _follows(call, False, "last lines", end, got)
    if _is_a_fair_cut(call, new, got) or (most == 0 and is_cut and not got):
        return held("follow.exact", call)

    said = without_whitespace(got)
    if said == without_whitespace(new):
        # The row that the cursor stood in may count as a line, and be the one that was cut.
        is_at_the_limit = len(new) == most
        return verdict(
            "follow.exact", call, not is_cut or is_at_the_limit, "wrong-answer", "not cut"
        )
    # The rows that the cursor stood in or above may come again, since a program may redraw them.
    pane = start.pane_in(start.after)
    standing = then.visible[pane.cursor_y :] if pane else []
    unchanged = [line for line in got if line in standing and line not in new]
    if without_whitespace([line for line in got if line not in unchanged]) == without_whitespace(
        new
    ):
        if view.promises("changed-rows"):
            return broken("promise.kept", call, "altered", "changed-rows", lines=unchanged)
        return held("follow.exact", call)
    # The first of them may have had more added to it.
    if pane and pane.cursor_x and said == without_whitespace(standing[:1] + new):
        return held("follow.exact", call)
    aspect = "old lines" if without_whitespace(new) in said else "new lines"
    return _follows(call, False, aspect, new, got)


def _is_a_fair_cut(call: Call, whole: list[str], got: list[str]) -> bool:
    """Whether the text is long, and the reply has one end of it and says so."""
    is_cut = call.answer.fields.get("truncated", False)
    return is_cut and may_cut(call, whole) and is_one_end(whole, got)


def _keeps_the_last_bytes(call: Call, new: list[str], got: list[str]) -> Finding:
    """A port may cut between lines or within one, but must give something."""
    whole, said = "\n".join(new), "\n".join(got)
    most = call.args["most_bytes"]
    # One more line would have fitted, with its line feed and a final one.
    could_keep_more = len(got) < len(new) and len("\n".join(new[-len(got) - 1 :]).encode()) < most
    is_its_end = said and whole.endswith(said) and len(said.encode()) <= most
    admits_its_cut = said == whole or call.answer.fields.get("truncated")
    is_right = is_its_end and admits_its_cut and not could_keep_more
    return _follows(call, is_right, "last bytes", new, got)


def _counts_what_it_dropped(call: Call, new: list[str], got: list[str]) -> Finding:
    lines = len(new) - len(got)
    size = len("\n".join(new).encode()) - len("\n".join(got).encode())
    # It may count the row that the cursor stood in, and each line with no line end or a long one.
    right = {
        "dropped_lines": ("dropped", lines, range(lines, lines + 2)),
        "dropped_bytes": ("dropped bytes", size, range(size - lines - 1, size + lines + 2)),
    }
    for field, (aspect, usual, counts) in right.items():
        said = call.answer.fields.get(field, usual)
        if said not in counts:
            return broken("follow.exact", call, "wrong-answer", aspect, expected=usual, actual=said)
    return held("follow.exact", call)


def _lines_were_lost(then: Screen, now: Screen, new: list[str]) -> bool:
    """Whether the pane has dropped the line where the cursor stood, or one that came after."""
    if then.history and not now.history:  # it was cleared
        return True
    kept = "\n".join(drawn_rows(now))
    return not all(line in kept for line in then.visible[-1:] + new)


def has_newest_lines(got: list[str], new: list[str]) -> bool:
    """Whether `got` has all the new lines, or the last of them.

    A server that lost its place gives the screen or its last lines, which may not be all.
    """
    if without_whitespace(new) in without_whitespace(got):
        return True
    return bool(got) and without_whitespace(new).endswith(without_whitespace(got))


def _follows(call: Call, holds: object, aspect: str, wanted: list[str], got: list[str]) -> Finding:
    return verdict("follow.exact", call, holds, "wrong-answer", aspect, expected=wanted, actual=got)


@check("clear.effect")
def clearing_drops_the_history(view: View) -> Iterator[Finding]:
    for call in view.successes_on("clear.effect"):
        screen = call.screen_after
        if screen is None:
            continue
        yield verdict("clear.effect", call, not screen.history, "not-done")
        # The screen stays as it was, unless the operation also resets the terminal.
        wanted: list[str] | None = None
        if call.operation.does_in_tmux("-R"):
            wanted = []
        elif call.screen_before:
            wanted = call.screen_before.visible
        got = screen.visible
        yield verdict("clear.effect", call, got == wanted, "altered", expected=wanted, actual=got)


@check("pipe.content")
def piped_text_reaches_its_file(view: View) -> Iterator[Finding]:
    """The file is among the witnesses, and the next step prints something in the pane."""
    for call in view.successes():
        if "file" not in call.args or call is view.steps[-1]:
            continue
        next_step = view.steps[call.index + 1]
        if not next_step.observed.fed:
            continue
        name = call.args["file"].rpartition("/")[2]
        old = witnessed_in(call.before, name) or ""
        text = witnessed_in(next_step.after, name) or ""
        printed = next_step.observed.fed[0].text.strip()
        yield verdict("pipe.content", call, printed in text, "not-done", file=name)
        if old and "append" in call.args:
            append = call.args["append"]
            is_right = text.startswith(old) == append
            yield verdict("pipe.content", call, is_right, "altered", append=append)


@check("effect.exact")
def copy_mode_scrolls_as_asked(view: View) -> Iterator[Finding]:
    """The twin cannot judge this, since it has no history to scroll in."""
    for call in view.successes():
        if "scroll" not in call.args or call.screen_after is None:
            continue
        old, new = call.pane_in(call.before), call.pane_in(call.after)
        assert old and old.scroll_position is not None
        assert new and new.scroll_position is not None
        asked = old.scroll_position + call.args["scroll"]
        got = new.scroll_position
        # A mode keeps the history that it began with, which the witness cannot read.
        if old.in_mode and old.scroll_position <= got <= asked:
            continue
        wanted = min(asked, len(call.screen_after.history))
        is_right = got == wanted
        yield verdict(
            "effect.exact", call, is_right, "altered", "scroll", expected=wanted, actual=got
        )
