"""A badge for each port. Only a release that ran the whole contract can be called passing."""

from collections import Counter

from harness.model.exit_status import unexamined_subjects
from harness.model.run import Run, badge_file
from harness.report.faults import faults_of, release_of
from harness.report.summary import only, standing_of, tally
from harness.report.svg import CHAR, columns, document, fit, rect, text
from harness.support.text import count
from harness.support.versions import release_order

_HEIGHT = 20
_PAD = 7
_STYLE = (
    "text{fill:#fff}.name{fill:#3a424d}"
    ".green{fill:#1a7f37}.amber{fill:#946200}.red{fill:#c4262e}.grey{fill:#66707c}"
)


def badges(run: Run) -> dict[str, str]:
    """SVG by file name. Where several releases of a port ran, the badge is the newest one's."""

    def age(version: str) -> tuple[object, ...]:
        order = release_order(version)
        return (False,) if order is None else (True, order)

    newest = {each.port: each for each in sorted(run.subjects, key=lambda s: age(s.version))}
    return {
        badge_file(port): _draw(
            f"{port} {subject.version}", *_message(only(run, [release_of(subject)]))
        )
        for port, subject in newest.items()
    }


def _message(run: Run) -> tuple[str, str]:
    """The words and the colour for a run of one release."""
    faults = Counter(fault.outcome for fault in faults_of(run))
    caveat = _caveat(run)
    if faults["fail"] or run.stale:
        words = count(faults["fail"], "new fault") if faults["fail"] else "stale baseline"
        return ", ".join(filter(None, [caveat, words])), "red"
    if caveat:
        return caveat, "grey"
    if faults["known"]:
        return count(faults["known"], "known fault"), "amber"
    parts = ["passing"]
    if faults["warn"]:
        parts.append(count(faults["warn"], "warning"))
    if gaps := [cell for cell in run.cells if cell.outcome == "unsupported"]:
        parts.append(tally(gaps))
    return ", ".join(parts), "green"


def _caveat(run: Run) -> str:
    """Why the run cannot speak for the port. Empty if it can."""
    if standing := next(filter(None, map(standing_of, run.subjects)), ""):
        return standing
    outcomes = {cell.outcome for cell in run.cells}
    no_verdict = "blocked" in outcomes or any(r.outcome == "error" for r in run.results)
    if run.interrupted or no_verdict or unexamined_subjects(run):
        return "incomplete"
    whole = all(subject.id in run.whole for subject in run.subjects)
    return "" if whole else "partial run"


def _draw(name: str, message: str, colour: str) -> str:
    name = fit(name, 40)
    left, right = (round(columns(words) * CHAR) + 2 * _PAD for words in (name, message))
    body = (
        f'<clipPath id="round"><rect width="{left + right}" height="{_HEIGHT}" rx="3"/></clipPath>'
        f'<g clip-path="url(#round)">{rect(0, 0, left, _HEIGHT, "name")}'
        f"{rect(left, 0, right, _HEIGHT, colour)}</g>"
        f"{text(_PAD, 2, name)}{text(left + _PAD, 2, message)}"
    )
    return document(left + right, _HEIGHT, f"{name}: {message}", _STYLE, body)
