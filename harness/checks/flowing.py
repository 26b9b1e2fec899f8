"""While output flows, does a cursor give each line once and in order, or say what was lost?"""

from collections.abc import Iterator

from harness.evidence.disturbed import follows_a_flow
from harness.evidence.lines import lines_of, without_blank_lines
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, held, verdict


@check("follow.exact")
def flowing_lines_come_once_and_in_order(view: View) -> Iterator[Finding]:
    """Each such call goes on from the cursor that the one before it gave."""
    owed: list[str] = []  # printed, and in no reply yet
    given: set[str] = set()
    for call in view.successes_on("follow.exact"):
        if not follows_a_flow(call):
            owed = []
            continue
        assert call.spec.disturb
        printed = _lines(call.fed_text(call.pane))
        # What was printed during the call may be left for the next one.
        due = len(owed) + (len(printed) if call.spec.disturb.after == 0 else 0)
        owed += printed
        got = _lines(call.answer.fields.get("text", ""))
        if _says_it_lost_some(call):
            yield held("follow.exact", call, "it said that it had lost its place")
        else:
            is_right = got == owed[: len(got)] and len(got) >= due
            aspect = "old lines" if given.intersection(got) else "new lines"
            wanted = owed[: max(due, len(got))]
            yield verdict(
                "follow.exact", call, is_right, "wrong-answer", aspect, expected=wanted, actual=got
            )
        given.update(got)
        # Go on from the last line that it gave, so that one slip is one finding.
        if got and got[-1] in owed:
            due = owed.index(got[-1]) + 1
        owed = owed[due:]


def _lines(text: str) -> list[str]:
    return without_blank_lines(lines_of(text))


def _says_it_lost_some(call: Call) -> bool:
    return bool(call.answer.fields.get("missed") or call.answer.fields.get("truncated"))
