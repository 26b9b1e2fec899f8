"""Is captured text the pane's text?"""

from collections.abc import Iterator

from harness.evidence.facts import TMUX
from harness.evidence.lines import (
    contains_lines,
    expected_lines,
    first_different_line,
    is_one_end,
    lines_of,
    may_cut,
    returned_lines,
    without_whitespace,
)
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held
from harness.model.state import Screen, configuration_in, screen_in
from harness.operations.phrases import has_and_lacks


def screen_of(call: Call) -> Screen | None:
    return call.after.screens.get(call.args.get("pane", "")) if call.after else None


def drawn_rows(screen: Screen) -> list[str]:
    return lines_of("\n".join([*screen.history, *screen.visible]))


def _is_whole(got: list[str], form: list[str], owed: list[str]) -> bool:
    """Whether `got` is the end of `form`, and reaches back over all that is owed."""
    return "\n".join(form).endswith("\n".join(got)) and len(without_whitespace(got)) >= len(
        without_whitespace(owed)
    )


@check("capture.text")
def captured_text_is_the_panes(view: View) -> Iterator[Finding]:
    for call in view.successes_on("capture.text"):
        got, cut = returned_lines(view, call, "text")
        if screen := screen_of(call):
            rows = drawn_rows(screen)
            has_history = call.operation.does_in_tmux("-S") or call.args.get("history")
            owed = rows if has_history else screen.visible
            forms = (rows, screen.joined)
            right = any(_is_whole(got, form, owed) for form in forms) and _blank_top(got, owed)
            if "last_lines" in call.args:
                right = _is_the_end(call, got, owed) and cut == (len(got) < len(owed))
            elif cut and may_cut(call, owed):
                right |= any(is_one_end(form, got) for form in (*forms, owed))
            yield _is_the_text(call, right, owed, got).judging("may_cut")
        if expected := expected_lines(call):
            key, wanted = expected
            right = got == wanted or (cut and may_cut(call, wanted) and is_one_end(wanted, got))
            yield _is_the_text(call, right, wanted, got).judging(key)
        yield from has_and_lacks(call, "capture.text", got)


def _is_the_text(call: Call, is_right: bool, wanted: list[str], got: list[str]) -> Finding:
    if is_right:
        return held("capture.text", call)
    is_cut = len(got) < len(wanted) and contains_lines(wanted, got)
    return broken(
        "capture.text",
        call,
        "wrong-answer",
        "missing lines" if is_cut else "text",
        expected=wanted,
        actual=got,
        line=first_different_line(wanted, got),
        lines=len(got),
        owed=len(wanted),
    )


def _is_the_end(call: Call, got: list[str], owed: list[str]) -> bool:
    """Whether it is the last lines, among which a port may count the screen's blank rows."""
    most = call.args["last_lines"]
    screen = screen_of(call)
    pane = call.pane_in(call.after)
    blank = pane.height - len(screen.visible) if pane and screen else 0
    return any(got == (owed[-number:] if number > 0 else []) for number in (most, most - blank))


def _blank_top(got: list[str], owed: list[str]) -> bool:
    """Blank rows above the text are part of the screen, and have no characters to count."""
    blank = next((index for index, row in enumerate(owed) if row), 0)
    return without_whitespace(got) != without_whitespace(owed) or not any(got[:blank])


def history_is_nearly_full(call: Call) -> bool:
    """Whether its pane's history is within the tenth that tmux drops when it is full."""
    limit = configuration_in(call.before, TMUX).get("option history-limit")
    screen = screen_in(call.before, call.args.get("pane", ""))
    if not limit or not screen or not screen.history:
        return False
    return len(screen.history) >= int(limit) * 9 // 10
