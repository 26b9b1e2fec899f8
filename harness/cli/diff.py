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
    old, new = load_run(args.before), load_run(args.after)
    old = old if args.old is None else only(old, [args.old])
    new = new if args.new is None else only(new, [args.new])
    olds, news = releases_of(old), releases_of(new)
    if len(olds) == len(news) == 1 and olds[0].port != news[0].port:
        return _compare_ports(Comparison((old, olds[0]), (new, news[0])), args.markdown)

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
    """Neither port is the specification, so no difference is a regression."""
    sections = comparison.sections()
    if in_markdown:
        head = [f"## {plain(comparison.title)}", plain(comparison.summary)]
        print("\n\n".join([*head, *markdown_parts(sections)]))
    else:
        head_lines = [(one_line(comparison.title), "bold"), (comparison.summary, "")]
        _show([*head_lines, *terminal_lines(sections)])
    return 0 if comparison.scenarios else 3


def _sections_for_releases(old: Run, new: Run, difference: RunDiff) -> list[ComparisonSection]:
    """What changed in the listings, and what could not be compared."""
    olds = {release_of(each.subject): each for each in releases_of(old)}
    news = {release_of(each.subject): each for each in releases_of(new)}
    pairs = [(release_of(a), release_of(b)) for a, b in difference.pairs if a and b]
    sections = []
    for before, after in dict.fromkeys(pairs):
        comparison = Comparison((old, olds[before]), (new, news[after]))
        for section in (*comparison.listing_sections(), comparison.gaps()):
            if section.lines and len(olds) > 1:
                sections.append(
                    ComparisonSection(f"{olds[before].port}: {section.heading}", section.lines)
                )
            elif section.lines:
                sections.append(section)
    return sections


def _show(lines: Iterable[tuple[str, str]]) -> None:
    from harness.report.terminal import console

    out = console()
    for line, style in lines:
        out.print(line, style=style)
