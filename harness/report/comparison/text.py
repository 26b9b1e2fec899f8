"""A comparison's sections, for the terminal and as Markdown."""

from collections.abc import Iterator

from harness.report.comparison.sections import ComparisonSection
from harness.report.quoting import code, one_line, plain


def terminal_lines(sections: list[ComparisonSection]) -> Iterator[tuple[str, str]]:
    """The lines to print, each with its style."""
    for section in sections:
        yield f"\n{one_line(section.heading)}", "bold"
        for line in section.lines:
            yield f"  {one_line(line.text)}", ""


def markdown_parts(sections: list[ComparisonSection]) -> Iterator[str]:
    """The paragraphs of Markdown. A line holds a server's own names, so it is written as code."""
    for section in sections:
        yield f"### {plain(section.heading)}"
        yield "\n".join(f"- {code(line.text)}" for line in section.lines)
