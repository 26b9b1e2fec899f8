"""A badge for each port. Only a release that ran the whole contract can be called passing."""

from collections import Counter
from typing import Literal, NamedTuple

from harness.model.exit_status import unexamined_subjects
from harness.model.run import Run, badge_file
from harness.model.subject import Subject
from harness.report.counts import tally
from harness.report.faults import faults_of, release_of
from harness.report.origins import standing_of
from harness.report.phrases import join_present
from harness.report.releases import age_among_releases
from harness.report.selection import only
from harness.report.svg import CHAR, columns, document, fit, rect, text
from harness.support.text import count

_HEIGHT = 20
_PAD = 7
_STYLE = (
    "text{fill:#fff}.name{fill:#3a424d}"
    ".green{fill:#1a7f37}.amber{fill:#946200}.red{fill:#c4262e}.grey{fill:#66707c}"
)


class _BadgeMessage(NamedTuple):
    words: str
    colour: Literal["green", "amber", "red", "grey"]


def badges(run: Run) -> dict[str, str]:
    """SVG by file name. Where several releases of a port ran, the badge is the newest one's."""
    newest: dict[str, Subject] = {}
    for subject in sorted(run.subjects, key=lambda each: age_among_releases(each.version)):
        newest[subject.port] = subject
    files = {}
    for port, subject in newest.items():
        message = _message(only(run, [release_of(subject)]))
        files[badge_file(port)] = _draw(f"{port} {subject.version}", message)
    return files


def _message(run: Run) -> _BadgeMessage:
    """What the badge says of a run of one release."""
    faults = Counter(fault.outcome for fault in faults_of(run))
    caveat = _caveat(run)
    # A failure is certain even in a partial run. Anything milder is not.
    if faults["fail"]:
        return _BadgeMessage(join_present(", ", caveat, count(faults["fail"], "new fault")), "red")
    if run.stale:
        return _BadgeMessage(join_present(", ", caveat, "stale baseline"), "red")
    if caveat:
        return _BadgeMessage(caveat, "grey")
    if faults["known"]:
        return _BadgeMessage(count(faults["known"], "known fault"), "amber")
    parts = ["passing"]
    if faults["warn"]:
        parts.append(count(faults["warn"], "warning"))
    if gaps := [cell for cell in run.cells if cell.outcome == "unsupported"]:
        parts.append(tally(gaps))
    return _BadgeMessage(", ".join(parts), "green")


def _caveat(run: Run) -> str:
    """Why the run cannot speak for the port, or "" if it can."""
    for subject in run.subjects:
        if standing := standing_of(subject):
            return standing
    has_blocked_cell = any(cell.outcome == "blocked" for cell in run.cells)
    has_error = any(result.outcome == "error" for result in run.results)
    if run.interrupted or has_blocked_cell or has_error or unexamined_subjects(run):
        return "incomplete"
    if any(subject.id not in run.whole for subject in run.subjects):
        return "partial run"
    return ""


def _draw(name: str, message: _BadgeMessage) -> str:
    name = fit(name, 40)
    left, right = _width_of(name), _width_of(message.words)
    body = (
        f'<clipPath id="round"><rect width="{left + right}" height="{_HEIGHT}" rx="3"/></clipPath>'
        f'<g clip-path="url(#round)">{rect(0, 0, left, _HEIGHT, "name")}'
        f"{rect(left, 0, right, _HEIGHT, message.colour)}</g>"
        f"{text(_PAD, 2, name)}{text(left + _PAD, 2, message.words)}"
    )
    return document(left + right, _HEIGHT, f"{name}: {message.words}", _STYLE, body)


def _width_of(words: str) -> int:
    return round(columns(words) * CHAR) + 2 * _PAD
