"""A difference between two runs, for the terminal and as Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.model.subject import Subject
from harness.report.comparison.sections import ComparisonSection
from harness.report.comparison.text import markdown_parts, terminal_lines
from harness.report.diff import KINDS, CheckChange, Kind, RunDiff, pair_name
from harness.report.origins import standing_of
from harness.report.phrases import first_few, join_present, with_note
from harness.report.quoting import code, one_line, plain, table
from harness.support.text import count, fold

_MOST_ROWS = 100
_LONGEST_SUMMARY = 300


class _KindWords(NamedTuple):
    heading: str
    singular: str
    plural: str
    style: str  # in the terminal


_WORDS: dict[Kind, _KindWords] = {
    "regression": _KindWords("Regressions", "regression", "regressions", "bold red"),
    "fix": _KindWords("Fixes", "fix", "fixes", "bold green"),
    "no verdict": _KindWords(
        "No verdict now", "with no verdict", "with no verdict", "bold magenta"
    ),
    "changed": _KindWords("Other changes", "other change", "other changes", "bold"),
    "new": _KindWords("New checks", "new check", "new checks", "bold"),
    "removed": _KindWords("Removed checks", "removed check", "removed checks", "bold"),
}


def for_terminal(diff: RunDiff, sections: list[ComparisonSection]) -> Iterator[tuple[str, str]]:
    """The lines to print, each with its style."""
    for line in _what_was_compared(diff):
        yield one_line(line), "bold"
    for kind in KINDS:
        changes = diff.of(kind)
        if not changes:
            continue
        yield f"\n{_WORDS[kind].heading}", _WORDS[kind].style
        for change in changes[:_MOST_ROWS]:
            yield f"  {_line(change, with_subject=len(diff.pairs) > 1)}", ""
            if change.summary:
                yield f"    {one_line(fold(change.summary, _LONGEST_SUMMARY))}", ""
        if rest := len(changes[_MOST_ROWS:]):
            yield f"  and {rest} more", ""
    yield from terminal_lines(sections)
    yield f"\n{_totals(diff)}", "bold red" if diff.exit_status else "green"


def _line(change: CheckChange, with_subject: bool) -> str:
    what = f"{change.clause} ({change.outcomes})" if change.clause else _passing_checks(change)
    line = f"{what} in {first_few(change.scenarios, 3)}"
    if with_subject:
        line = f"{change.subject}: {line}"
    return one_line(line)


def as_markdown(diff: RunDiff, sections: list[ComparisonSection]) -> str:
    compared = "\n".join(f"- {plain(line)}" for line in _what_was_compared(diff))
    parts = ["## libtmux-conform diff", f"**{_totals(diff)}**", compared]
    for kind in KINDS:
        changes = diff.of(kind)
        if not changes:
            continue
        parts.append(f"### {_WORDS[kind].heading}")
        rows = map(_row, changes[:_MOST_ROWS])
        parts.append(table(["port", "clause", "outcome", "scenario", "finding"], rows))
        if rest := len(changes[_MOST_ROWS:]):
            parts.append(f"And {rest} more.")
    parts += markdown_parts(sections)
    return "\n\n".join(parts) + "\n"


def _row(change: CheckChange) -> list[str]:
    return [
        plain(change.subject),
        code(change.clause) or _passing_checks(change),
        plain(change.outcomes),
        plain(first_few(change.scenarios, 3)),
        code(fold(change.summary, _LONGEST_SUMMARY)),
    ]


def _passing_checks(change: CheckChange) -> str:
    return count(change.checks, "passing check")


def _what_was_compared(diff: RunDiff) -> Iterator[str]:
    for pair in diff.pairs:
        notes = join_present("; ", _note_on("old", pair.old), _note_on("new", pair.new))
        yield with_note(pair_name(*pair), notes)
    if diff.not_the_ports:
        yield f"{count(diff.not_the_ports, 'check')} differ only by our adapter or baseline."
    if diff.other_contracts:
        yield "The runs used different contracts, so a change may be the harness's."


def _note_on(side: str, subject: Subject | None) -> str:
    if subject is None:
        return f"{side}: absent"
    if standing := standing_of(subject):
        return f"{side}: {standing}"
    return ""


def _totals(diff: RunDiff) -> str:
    counts = []
    for kind in KINDS:
        changes = diff.of(kind)
        # One regression may show in many checks, but each check that came or went counts.
        number = len(changes)
        if kind in ("new", "removed"):
            number = sum(change.checks for change in changes)
        if number or kind in ("regression", "fix"):
            counts.append(count(number, _WORDS[kind].singular, _WORDS[kind].plural))
    totals = ", ".join(counts)
    if not diff.compared:
        return f"No check has a verdict in both runs: {totals}."
    return f"{count(diff.compared, 'check')} compared: {totals}."
