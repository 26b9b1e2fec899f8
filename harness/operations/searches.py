"""Does a search find each line that matches, once, and no other?"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.evidence.lines import drawn_rows, lines_of, without_whitespace
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict
from harness.model.state import Screen, State

Lines = dict[str, list[str]]  # by pane


@check("search.exact")
def a_search_finds_what_the_panes_show(view: View) -> Iterator[Finding]:
    for call in view.successes_on("search.exact"):
        if not call.after:
            continue
        said: Lines = defaultdict(list)
        for row in call.answer.rows:
            said[str(row.get("pane"))] += lines_of(row.get("text", ""))
        answers = _right_answers(call, call.after)
        usual = answers[0]
        if call.args.keys() & {"most_lines", "most_panes", "skip_panes"}:
            is_right = any(_is_the_part(call, said, answer) for answer in answers)
            aspect = "limit"
        else:
            is_right = said in answers
            too_few = any(len(said.get(pane, [])) < len(lines) for pane, lines in usual.items())
            aspect = "missing lines" if too_few else "other lines"
        yield verdict(
            "search.exact",
            call,
            is_right,
            "wrong-answer",
            aspect,
            expected=usual,
            actual=dict(said),
            text=call.args["text"],
        )


def _right_answers(call: Call, state: State) -> list[Lines]:
    """Every answer that a port may give, the usual one first."""
    # A port may choose whether case counts, unless it is told, and whether a line that wraps is
    # one line. As in a listing, it may give a pane once for each session that links it.
    cases = [call.args["match_case"]] if "match_case" in call.args else [True, False]
    choices = itertools.product(cases, (False, True), (False, True))
    answers = []
    for match_case, for_each_link, joins_rows in choices:
        answers.append(_matches(call, state, match_case, for_each_link, joins_rows))
    return answers


def _is_the_part(call: Call, said: Lines, whole: Lines) -> bool:
    """Whether `said` is as much of the whole answer as the call's limits ask for.

    Which panes come first, and which end of a pane's lines is kept, is the port's choice.
    """
    after_skipping = max(0, len(whole) - call.args.get("skip_panes", 0))
    panes_owed = min(after_skipping, call.args.get("most_panes", after_skipping))
    if len(said) != panes_owed or said.keys() - whole.keys():
        return False
    for pane, lines in said.items():
        most = call.args.get("most_lines", len(whole[pane]))
        if lines not in (whole[pane][:most], whole[pane][-most:]):
            return False
    return True


def _matches(
    call: Call, state: State, match_case: bool, for_each_link: bool, joins_rows: bool
) -> Lines:
    """The lines that the search should find, for a port that makes those choices."""
    text = call.args["text"]
    if not call.args.get("regex"):
        text = re.escape(text)
    pattern = re.compile(text, re.NOFLAG if match_case else re.IGNORECASE)
    rows = call.target_rows(state) if call.target else state.rows
    matches: Lines = {}
    for row in rows:
        searched = _searched_lines(call, state.screens[row.pane], joins_rows)
        lines = [line for line in searched if pattern.search(line)]
        if not lines:
            continue
        if for_each_link:
            matches.setdefault(row.pane, []).extend(lines)
        else:
            matches[row.pane] = lines
    return matches


def _searched_lines(call: Call, screen: Screen, joins_rows: bool) -> list[str]:
    has_history = False
    rows = screen.visible
    if "last_row" in call.args:
        rows = screen.visible[: call.args["last_row"] + 1]
    elif call.args.get("history"):
        has_history = True
        rows = drawn_rows(screen)
    if joins_rows:
        return _joined(screen, rows, has_history)
    return rows


def _joined(screen: Screen, rows: list[str], has_history: bool) -> list[str]:
    """The text of those rows, as `capture-pane -J` gives it."""
    # Rows and joined lines differ only in their spacing, so the other characters are counted.
    above = 0 if has_history else len(without_whitespace(screen.history))
    within = len(without_whitespace(rows))
    character = r"(?:\s*\S)"  # with any spacing in front of it
    pattern = f"{character}{{{above}}}({character}{{{within}}})"
    found = re.match(pattern, "\n".join(screen.joined))
    return found[1].split("\n") if found else rows
