"""A pane's text over time: following it, piping it, scrolling back in it and clearing it."""

from collections.abc import Iterator

from harness.evidence.lines import lines_of, without_whitespace
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import screen_in, witnessed_in
from harness.operations.captures import drawn_rows, history_is_nearly_full, screen_of


@check("follow.exact", "history.limit")
def each_new_line_comes_once(view: View) -> Iterator[Finding]:
    given: dict[str, Call] = {}  # by the cursor that it gave
    for call in view.successes_on("follow.exact"):
        got = [line for line in lines_of(call.answer.fields.get("text", "")) if line]
        if (screen := screen_of(call)) and "cursor" not in call.args:
            is_the_screen = without_whitespace(got) == without_whitespace(screen.visible)
            yield _follows(call, not got or is_the_screen, "start", screen.visible, got)
        elif screen and call.args["cursor"] in given:
            found = _since(view, given[call.args["cursor"]], call, got)
            if found.status == "held" and history_is_nearly_full(call):
                yield held("history.limit", call)
            yield found
        # One that is handed back still stands where it did, or a retry would lose lines unseen.
        if (cursor := call.answer.fields.get("cursor", "")) != call.args.get("cursor"):
            given[cursor] = call


def _since(view: View, start: Call, call: Call, got: list[str]) -> Finding:
    then, now = screen_of(start), screen_of(call)
    assert then and now
    printed = ""
    for step in view.steps[start.index + 1 : call.index]:
        printed += step.fed_text(call.args["pane"])
    new = [line for line in lines_of(printed) if line]
    if call.answer.fields.get("missed"):
        kept = "\n".join(drawn_rows(now))
        is_lost = not all(line in kept for line in [*then.visible[-1:], *new])
        is_lost |= len(now.history) < len(then.history) and not now.history
        if not is_lost and history_is_nearly_full(call) and has_newest_lines(got, new):
            return broken("history.limit", call, "wrong-answer")
        return _follows(call, is_lost, "missed", new, got)
    if len(new) > call.args.get("last_lines", len(new)):
        end = new[-call.args["last_lines"] :]
        is_right = got == end and call.answer.fields.get("truncated")
        return _follows(call, is_right, "last lines", end, got)
    # The row that the cursor stood in may come again, with what was added to it.
    pane = start.pane_in(start.after)
    assert pane and pane.cursor_x is not None
    unfinished = then.visible[-1:] if pane.cursor_x else []
    if without_whitespace(got) in (
        without_whitespace(new),
        without_whitespace([*unfinished, *new]),
    ):
        return held("follow.exact", call)
    aspect = "old lines" if without_whitespace(new) in without_whitespace(got) else "new lines"
    return _follows(call, False, aspect, new, got)


def has_newest_lines(got: list[str], new: list[str]) -> bool:
    """A server that lost its place gives the screen or its last lines, which may not be all."""
    if without_whitespace(new) in without_whitespace(got):
        return True
    return bool(got) and without_whitespace(new).endswith(without_whitespace(got))


def _follows(call: Call, holds: object, aspect: str, wanted: list[str], got: list[str]) -> Finding:
    return verdict("follow.exact", call, holds, "wrong-answer", aspect, expected=wanted, actual=got)


@check("clear.effect")
def clearing_drops_the_history(view: View) -> Iterator[Finding]:
    for call in view.successes_on("clear.effect"):
        if screen := screen_of(call):
            yield verdict("clear.effect", call, not screen.history, "not-done")
            earlier = screen_in(call.before, call.args["pane"])
            was = earlier.visible if earlier else None
            wanted = [] if call.operation.does_in_tmux("-R") else was
            got = screen.visible
            yield verdict(
                "clear.effect", call, got == wanted, "altered", expected=wanted, actual=got
            )


@check("pipe.content")
def piped_text_reaches_its_file(view: View) -> Iterator[Finding]:
    """The file is among the witnesses, and the next step prints something in the pane."""
    for call in view.successes():
        later = view.steps[call.index + 1 : call.index + 2]
        if "file" not in call.args or not later or not later[0].observed.fed:
            continue
        name = call.args["file"].rpartition("/")[2]
        old = witnessed_in(call.before, name) or ""
        text = witnessed_in(later[0].after, name) or ""
        printed = later[0].observed.fed[0].text.strip()
        yield verdict("pipe.content", call, printed in text, "not-done", file=name)
        if old and "append" in call.args:
            append = call.args["append"]
            is_right = text.startswith(old) == append
            yield verdict("pipe.content", call, is_right, "altered", append=append)


@check("effect.exact")
def copy_mode_scrolls_as_asked(view: View) -> Iterator[Finding]:
    """The twin has no history to scroll in."""
    for call in view.successes():
        if "scroll" in call.args and (screen := screen_of(call)):
            old, new = call.pane_in(call.before), call.pane_in(call.after)
            assert old and old.scroll_position is not None
            assert new and new.scroll_position is not None
            began = old.scroll_position
            wanted = min(began + call.args["scroll"], len(screen.history))
            got = new.scroll_position
            # A mode keeps the history that it began with, which the witness cannot read.
            if old.in_mode and began <= got <= began + call.args["scroll"]:
                continue
            yield verdict(
                "effect.exact",
                call,
                got == wanted,
                "altered",
                "scroll",
                expected=wanted,
                actual=got,
            )
