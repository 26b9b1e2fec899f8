"""Does a search find each line that matches, once, and no other?"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.evidence.lines import drawn_rows, lines_of, without_whitespace
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict
from harness.model.state import Screen, State
from harness.operations.details import is_true_of
from harness.support.files import Json

Lines = dict[str, list[str]]  # by pane
_MANY_LINES = 50


@check("search.exact", "reply.facts")
def a_search_finds_what_the_panes_show(view: View) -> Iterator[Finding]:
    for call in view.successes_on("search.exact"):
        if not call.after:
            continue
        said: Lines = defaultdict(list)
        for row in call.answer.rows:
            said[str(row.get("pane"))] += lines_of(row.get("text", ""))
        answers = _right_answers(call, call.after)
        usual = answers[0]
        fitting = [answer for answer in answers if _is_the_part(call, said, answer)]
        is_right = bool(fitting)
        if call.args.keys() & {"most_lines", "most_panes", "skip_panes"}:
            aspect = "limit"
        else:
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
        if fitting and any(each.summary for each in call.mapping.calls):
            yield from _summary_is_true(call, call.after, said, fitting)


def _summary_is_true(
    call: Call, state: State, said: Lines, wholes: list[Lines]
) -> Iterator[Finding]:
    """Hold what the reply says of the whole search to the right answer that it is closest to."""
    judged = [list(_summary_against(call, state, said, whole)) for whole in wholes]
    yield from min(judged, key=lambda found: sum(each.status == "broken" for each in found))


def _summary_against(call: Call, state: State, said: Lines, whole: Lines) -> Iterator[Finding]:
    summary = call.answer.summary
    skipped = call.args.get("skip_panes", 0)
    later = max(0, len(whole) - skipped) - len(said)
    is_cut = later > 0 or any(said[pane] != whole[pane] for pane in said)
    truth: Json = {"truncated": is_cut, "total": len(whole), "skip_panes": skipped}
    if "most_panes" in call.args:
        truth["most_panes"] = call.args["most_panes"]
    rows = call.target_rows(state) if call.target else state.rows
    if summary.get("searched") != len(rows) and not is_cut:  # it may count each link of a pane
        truth["searched"] = len({row.pane for row in rows})
    for field, wanted in truth.items():
        if call.maps(field):
            absent = False if field == "truncated" else None
            yield is_true_of(call, field, wanted, summary.get(field, absent))
    if call.maps("later_panes"):
        unlisted = sorted(whole.keys() - said.keys())
        named = summary.get("later_panes", [])
        is_right = isinstance(named, list) and len(named) == later
        if not is_right or any(pane not in unlisted for pane in named):
            yield is_true_of(call, "later_panes", unlisted[len(unlisted) - later :], named)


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
    most_panes = call.args.get("most_panes", after_skipping)
    if most_panes == 0 and said:
        most_panes = after_skipping  # many servers take 0 for no limit
    # A port may have a limit of its own on a great many lines, if its reply says that it cut them.
    is_long = sum(map(len, whole.values())) > _MANY_LINES
    cuts_by_itself = is_long and call.answer.summary.get("truncated") is True
    panes_owed = min(after_skipping, most_panes)
    has_its_panes = len(said) == panes_owed or (cuts_by_itself and 0 < len(said) < panes_owed)
    if not has_its_panes or said.keys() - whole.keys():
        return False
    for pane, lines in said.items():
        usual = len(lines) if cuts_by_itself else len(whole[pane])
        most = call.args.get("most_lines", usual)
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
