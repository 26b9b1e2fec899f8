"""Does a search find each line that matches, once, and no other?"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.evidence.lines import lines_of, without_whitespace
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict
from harness.model.state import Screen, rows_with
from harness.operations.captures import drawn_rows

Lines = dict[str, list[str]]  # by pane


@check("search.exact")
def a_search_finds_what_the_panes_show(view: View) -> Iterator[Finding]:
    for call in view.successes_on("search.exact"):
        if not call.after:
            continue
        said: Lines = defaultdict(list)
        for row in call.answer.rows:
            said[str(row.get("pane"))] += lines_of(row.get("text", ""))
        # A port may choose whether case counts, unless it is told, and whether a line that wraps
        # is one line. As in a listing, it may give a pane once for each session that links it.
        cases = [call.args["match_case"]] if "match_case" in call.args else [True, False]
        choices = itertools.product(cases, (False, True), (False, True))
        right = [_matches(call, *choice) for choice in choices]
        if call.args.keys() & {"most_lines", "most_panes", "skip_panes"}:
            is_right = any(_is_the_part(call, said, each) for each in right)
            aspect = "limit"
        else:
            is_right = said in right
            too_few = any(len(said.get(pane, [])) < len(lines) for pane, lines in right[0].items())
            aspect = "missing lines" if too_few else "other lines"
        yield verdict(
            "search.exact",
            call,
            is_right,
            "wrong-answer",
            aspect,
            expected=right[0],
            actual=dict(said),
            text=call.args["text"],
        )


def _is_the_part(call: Call, said: Lines, whole: Lines) -> bool:
    """Which panes come first, and which end of a pane's lines is kept, is the port's choice."""
    left = max(0, len(whole) - call.args.get("skip_panes", 0))
    if len(said) != min(left, call.args.get("most_panes", left)) or said.keys() - whole.keys():
        return False
    for pane, lines in said.items():
        most = call.args.get("most_lines", len(whole[pane]))
        if lines not in (whole[pane][:most], whole[pane][-most:]):
            return False
    return True


def _matches(call: Call, match_case: bool, for_each_link: bool, joins_rows: bool) -> Lines:
    assert call.after
    text = call.args["text"] if call.args.get("regex") else re.escape(call.args["text"])
    pattern = re.compile(text, re.NOFLAG if match_case else re.IGNORECASE)
    matches: Lines = {}
    for row in rows_with(call.after, *call.target) if call.target else call.after.rows:
        screen = call.after.screens[row.pane]
        has_history = bool(call.args.get("history")) and "last_row" not in call.args
        shown = drawn_rows(screen) if has_history else screen.visible
        if "last_row" in call.args:
            shown = screen.visible[: call.args["last_row"] + 1]
        if joins_rows:
            shown = _joined(screen, shown, has_history)
        if lines := [line for line in shown if pattern.search(line)]:
            earlier = matches.get(row.pane, []) if for_each_link else []
            matches[row.pane] = earlier + lines
    return matches


def _joined(screen: Screen, rows: list[str], has_history: bool) -> list[str]:
    """The text of those rows, as `capture-pane -J` gives it."""
    # Rows and joined lines differ only in their spacing, so the other characters are counted.
    above = 0 if has_history else len(without_whitespace(screen.history))
    pattern = rf"(?:\s*\S){{{above}}}((?:\s*\S){{{len(without_whitespace(rows))}}})"
    found = re.match(pattern, "\n".join(screen.joined))
    return found[1].split("\n") if found else rows
