"""Judge a step's `expect.contains` and `expect.lacks`."""

from collections.abc import Iterator

from harness.evidence.view import Call
from harness.findings.finding import Finding, verdict


def has_and_lacks(call: Call, clause: str, got: list[str]) -> Iterator[Finding]:
    if call.expect.contains is not None:
        text = call.expect.contains
        is_there = _is_in(text, got)
        found = verdict(
            clause, call, is_there, "wrong-answer", "missing text", expected=text, actual=got
        )
        yield found.judging("contains")
    if call.expect.lacks is not None:
        text = call.expect.lacks
        is_absent = not _is_in(text, got)
        found = verdict(clause, call, is_absent, "wrong-answer", "foreign text", text=text)
        yield found.judging("lacks")


def _is_in(text: str, lines: list[str]) -> bool:
    """Whether the lines hold the text, which may be broken across rows."""
    return text in "".join(lines) or text in "\n".join(lines)
