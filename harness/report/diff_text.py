"""A difference between two runs, for the terminal and as Markdown."""

from collections.abc import Iterator

from harness.report.comparison.sections import ComparisonSection
from harness.report.comparison.text import markdown_parts, terminal_lines
from harness.report.diff import KINDS, CheckChange, Kind, RunDiff, pair_name
from harness.report.quoting import code, one_line, plain, table
from harness.report.summary import standing_of
from harness.support.text import count, fold

_MOST_ROWS = 100
# A heading, the noun for one and for many, and a style for the terminal.
_WORDS: dict[Kind, tuple[str, str, str, str]] = {
    "regression": ("Regressions", "regression", "regressions", "bold red"),
    "fix": ("Fixes", "fix", "fixes", "bold green"),
    "no verdict": ("No verdict now", "with no verdict", "with no verdict", "bold magenta"),
    "changed": ("Other changes", "other change", "other changes", "bold"),
    "new": ("New checks", "new check", "new checks", "bold"),
    "removed": ("Removed checks", "removed check", "removed checks", "bold"),
}


def for_terminal(
    difference: RunDiff, sections: list[ComparisonSection]
) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    yield from ((one_line(line), "bold") for line in _what_was_compared(difference))
    for kind in KINDS:
        if changes := difference.of(kind):
            yield f"\n{_WORDS[kind][0]}", _WORDS[kind][3]
        for change in changes[:_MOST_ROWS]:
            subject = f"{change.subject}: " * (len(difference.pairs) > 1)
            what = f"{change.clause} ({change.outcomes})" if change.clause else _passing(change)
            yield "  " + one_line(f"{subject}{what} in {_where(change)}"), ""
            if change.summary:
                yield "    " + one_line(fold(change.summary, 300)), ""
        if len(changes) > _MOST_ROWS:
            yield f"  and {len(changes) - _MOST_ROWS} more", ""
    yield from terminal_lines(sections)
    yield f"\n{_totals(difference)}", "bold red" if difference.exit_status else "green"


def as_markdown(difference: RunDiff, sections: list[ComparisonSection]) -> str:
    compared = "\n".join(f"- {plain(line)}" for line in _what_was_compared(difference))
    parts = ["## libtmux-conform diff", f"**{_totals(difference)}**", compared]
    for kind in KINDS:
        if changes := difference.of(kind):
            rows = map(_row, changes[:_MOST_ROWS])
            parts += [f"### {_WORDS[kind][0]}"]
            parts += [table(["port", "clause", "outcome", "scenario", "finding"], rows)]
        if len(changes) > _MOST_ROWS:
            parts.append(f"And {len(changes) - _MOST_ROWS} more.")
    parts += markdown_parts(sections)
    return "\n\n".join(parts) + "\n"


def _row(change: CheckChange) -> list[str]:
    return [
        plain(change.subject),
        code(change.clause) or _passing(change),
        plain(change.outcomes),
        plain(_where(change)),
        code(fold(change.summary, 300)),
    ]


def _passing(change: CheckChange) -> str:
    return count(change.checks, "passing check")


def _where(change: CheckChange) -> str:
    names = list(change.scenarios)
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _what_was_compared(difference: RunDiff) -> Iterator[str]:
    for one, other in difference.pairs:
        notes = [
            f"{side}: {standing_of(subject) if subject else 'absent'}"
            for side, subject in (("old", one), ("new", other))
            if not subject or standing_of(subject)
        ]
        yield pair_name(one, other) + f" ({'; '.join(notes)})" * bool(notes)
    if difference.ours:
        yield f"{count(difference.ours, 'check')} differ only by our adapter or baseline."
    if difference.other_contracts:
        yield "The runs used different contracts, so a change may be the harness's."


def _totals(difference: RunDiff) -> str:
    numbers = {
        kind: sum(each.checks if kind in ("new", "removed") else 1 for each in difference.of(kind))
        for kind in KINDS
    }
    shown = [kind for kind in KINDS if numbers[kind] or kind in ("regression", "fix")]
    totals = ", ".join(count(numbers[kind], *_WORDS[kind][1:3]) for kind in shown)
    if not difference.compared:
        return f"No check has a verdict in both runs: {totals}."
    return f"{count(difference.compared, 'check')} compared: {totals}."
