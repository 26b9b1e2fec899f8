"""What `conform run` shows while its cells are played."""

import sys

from harness.model.results import Evidence, Result
from harness.runs.live import Advance
from harness.support.progress import StatusLine
from harness.support.text import count, first_line


class RunWatcher:
    """Shows how far the run is. A terminal also gets each new fault as soon as a cell shows it."""

    def __init__(self) -> None:
        self._status = StatusLine()
        self._told: set[tuple[str, ...]] = set()

    def on_cell(self, advance: Advance) -> None:
        is_last = advance.done == advance.total
        # The worklist follows the last cell at once, and a log is read when it has the worklist.
        if sys.stderr.isatty() and not is_last:
            for result in advance.results:
                self._tell_new(advance.cell.subject, result)
        line = f"{advance.done} of {advance.total} cells done"
        if advance.seconds_left is not None:
            line += f", {_time_in_words(advance.seconds_left)} left"
        self._status.show(line, is_last)

    def _tell_new(self, subject: str, result: Result) -> None:
        if result.outcome not in ("fail", "warn"):
            return
        for finding in result.findings:
            # Findings are grouped into faults only at the end. Until then, those that differ
            # only in their world or their value count as one.
            key = (subject, result.clause, finding.kind, finding.operation)
            if not finding.known and key not in self._told:
                self._told.add(key)
                self._status.say(_finding_in_words(result, finding))


def _finding_in_words(result: Result, finding: Evidence) -> str:
    return f"New in {result.port}, {result.scenario}: {first_line(finding.summary)}"


def _time_in_words(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    return f"about {count(round(seconds / 60), 'minute')}"
