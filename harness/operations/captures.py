"""Is captured text the pane's text?"""

from collections.abc import Iterator

from harness.evidence.facts import TMUX
from harness.evidence.lines import (
    contains_lines,
    drawn_rows,
    expected_lines,
    first_different_line,
    is_one_end,
    may_cut,
    returned_lines,
    without_whitespace,
)
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held
from harness.model.state import Screen, configuration_in
from harness.operations.phrases import has_and_lacks


@check("capture.text")
def captured_text_is_the_panes(view: View) -> Iterator[Finding]:
    for call in view.successes_on("capture.text"):
        got, is_cut = returned_lines(view, call, "text")
        if screen := call.screen_after:
            yield _compare_with_screen(call, screen, got, is_cut).judging("may_cut")
        if expected := expected_lines(call):
            wanted = expected.lines
            is_fair_cut = is_cut and may_cut(call, wanted) and is_one_end(wanted, got)
            is_right = got == wanted or is_fair_cut
            yield _is_the_text(call, is_right, wanted, got).judging(expected.key)
        yield from has_and_lacks(call, "capture.text", got)


def _compare_with_screen(call: Call, screen: Screen, got: list[str], is_cut: bool) -> Finding:
    rows = drawn_rows(screen)
    wants_history = call.operation.does_in_tmux("-S") or call.args.get("history")
    owed = rows if wants_history else screen.visible
    if "last_lines" in call.args:
        if is_cut and got == owed:
            return broken("capture.text", call, "wrong-answer", "truncated")
        admits_its_cut = is_cut == (len(got) < len(owed))
        return _is_the_text(call, _is_the_end(call, got, owed) and admits_its_cut, owed, got)
    # A port may give a line that wraps as its rows, or joined.
    is_whole = _is_whole(got, rows, owed) or _is_whole(got, screen.joined, owed)
    # tmux also joins a blank row to the notice that a pane is dead.
    blank_rows_joined = max(rows.count("") - screen.joined.count(""), 0)
    is_right = is_whole and _keeps_blank_top(got, owed, blank_rows_joined)
    if is_right and call.answer.fields.get("truncated") and got == rows:
        return broken("capture.text", call, "wrong-answer", "truncated")
    if not is_right and is_cut and may_cut(call, owed):
        is_right = any(is_one_end(form, got) for form in (rows, screen.joined, owed))
    return _is_the_text(call, is_right, owed, got)


def _is_whole(got: list[str], form: list[str], owed: list[str]) -> bool:
    """Whether `got` is the end of `form`, and reaches back over all that is owed."""
    is_its_end = "\n".join(form).endswith("\n".join(got))
    return is_its_end and len(without_whitespace(got)) >= len(without_whitespace(owed))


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
    if most == 0 and got == owed:
        return True  # many servers take 0 for no limit
    screen = call.screen_after
    pane = call.pane_in(call.after)
    blank_rows = pane.height - len(screen.visible) if pane and screen else 0
    return got in (_last(owed, most), _last(owed, most - blank_rows))


def _last(lines: list[str], count: int) -> list[str]:
    return lines[-count:] if count > 0 else []


def _keeps_blank_top(got: list[str], owed: list[str], blank_rows_joined: int) -> bool:
    """Whether the blank rows above the text are there. They have no characters to count."""
    if without_whitespace(got) != without_whitespace(owed):
        return True  # it begins in the history, so no row of the screen can be missing
    for index, row in enumerate(owed):
        if row:
            return not any(got[: max(index - blank_rows_joined, 0)])
    return True


def history_is_nearly_full(call: Call) -> bool:
    """Whether its pane's history is within the tenth that tmux drops when it is full."""
    limit = configuration_in(call.before, TMUX).get("option history-limit")
    screen = call.screen_before
    if not limit or not screen or not screen.history:
        return False
    return len(screen.history) >= int(limit) * 9 // 10
