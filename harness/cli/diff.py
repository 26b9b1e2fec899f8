"""`conform diff`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from harness.model.run import Run
from harness.report.comparison.sections import Comparison, ComparisonSection
from harness.report.comparison.text import markdown_parts, terminal_lines
from harness.report.diff import RunDiff, compare
from harness.report.diff_text import as_markdown, for_terminal
from harness.report.faults import release_of
from harness.report.quoting import one_line, plain
from harness.report.releases import releases_of
from harness.report.selection import only
from harness.runs.load import load_run
from harness.support.progress import to_stderr

EXAMPLE = "conform diff reports/before reports/latest --markdown"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="A", help="the older run's folder or run.json")
    parser.add_argument("after", type=Path, metavar="B", help="the newer run's; it may be A again")
    parser.add_argument("--old", metavar="PORT[@VERSION]", help="take only this from A")
    parser.add_argument("--new", metavar="PORT[@VERSION]", help="take only this from B")
    parser.add_argument("--markdown", action="store_true", help="print Markdown")


def execute(args: argparse.Namespace) -> int:
    old = load_run(args.before)
    new = load_run(args.after)
    if args.old is not None:
        old = only(old, [args.old])
    if args.new is not None:
        new = only(new, [args.new])

    old_releases = releases_of(old)
    new_releases = releases_of(new)
    has_one_each = len(old_releases) == 1 and len(new_releases) == 1
    if has_one_each and old_releases[0].port != new_releases[0].port:
        comparison = Comparison((old, old_releases[0]), (new, new_releases[0]))
        return _compare_ports(comparison, args.markdown)

    difference = compare(old, new, as_one_port=bool(args.old and args.new))
    sections = _sections_for_releases(old, new, difference)
    if args.markdown:
        print(as_markdown(difference, sections), end="")
    else:
        _show(for_terminal(difference, sections))
    if not difference.compared:
        to_stderr("Next: compare runs of the same scenarios; --old and --new say what to pair.")
    return difference.exit_status


def _compare_ports(comparison: Comparison, in_markdown: bool) -> int:
    """Show how two ports differ. Neither is the specification, so nothing is a regression."""
    sections = comparison.sections()
    if in_markdown:
        head = [f"## {plain(comparison.title)}", plain(comparison.summary)]
        print("\n\n".join([*head, *markdown_parts(sections)]))
    else:
        head_lines = [(one_line(comparison.title), "bold"), (comparison.summary, "")]
        _show([*head_lines, *terminal_lines(sections)])
    return 0 if comparison.scenarios else 3


def _sections_for_releases(old: Run, new: Run, difference: RunDiff) -> list[ComparisonSection]:
    """The sections that say how each pair's tools changed, and what could not be compared."""
    old_releases = {release_of(each.subject): each for each in releases_of(old)}
    new_releases = {release_of(each.subject): each for each in releases_of(new)}

    # Subjects that differ only in their tmux are one release, which is compared once.
    pairs = []
    for old_subject, new_subject in difference.pairs:
        if old_subject and new_subject:
            pairs.append((release_of(old_subject), release_of(new_subject)))

    sections = []
    for before, after in dict.fromkeys(pairs):
        comparison = Comparison((old, old_releases[before]), (new, new_releases[after]))
        for section in (*comparison.listing_sections(), comparison.gaps()):
            if not section.lines:
                continue
            heading = section.heading
            if len(old_releases) > 1:
                heading = f"{old_releases[before].port}: {heading}"
            sections.append(ComparisonSection(heading, section.lines))
    return sections


def _show(lines: Iterable[tuple[str, str]]) -> None:
    """Print each line in the style that comes with it."""
    from harness.report.terminal import console  # slow, and not needed for Markdown

    out = console()
    for line, style in lines:
        out.print(line, style=style)
