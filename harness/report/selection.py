"""Narrow a run down to some of its ports."""

from collections.abc import Iterable

from msgspec.structs import replace

from harness.model.results import cell_id
from harness.model.run import Run
from harness.report.faults import release_of
from harness.support.errors import UsageError, did_you_mean


def only(run: Run, names: Iterable[str]) -> Run:
    """The part of a run that is about these ports, each given as PORT or PORT@VERSION."""
    wanted = set(names)
    known: set[str] = set()
    subjects = []
    for subject in run.subjects:
        own_names = {subject.port, release_of(subject)}
        known |= own_names
        if own_names & wanted:
            subjects.append(subject)
    if unknown := sorted(wanted - known):
        raise UsageError(f"The run has no port {unknown[0]!r}.", did_you_mean(unknown[0], known))

    releases = {release_of(subject) for subject in subjects}
    ports = {subject.port for subject in subjects}
    subject_ids = {subject.id for subject in subjects}
    cells = [cell for cell in run.cells if release_of(cell) in releases]
    cell_ids = {cell_id(cell) for cell in cells}  # a flaky cell goes by its first repeat
    return replace(
        run,
        subjects=subjects,
        cells=cells,
        results=[result for result in run.results if release_of(result) in releases],
        faults=[fault for fault in run.faults if release_of(fault) in releases],
        coverage={name: each for name, each in run.coverage.items() if name in subject_ids},
        flaky=[name for name in run.flaky if name in cell_ids],
        # A baseline belongs to a port, and not to one of its releases.
        fixed=[entry for entry in run.fixed if entry.port in ports],
        stale=[entry for entry in run.stale if entry.port in ports],
        progress=[each for each in run.progress if each.port in ports],
    )
