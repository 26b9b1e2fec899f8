"""What the worked examples, which are played first, say of the rest of a run."""

from harness.findings.sightings import sightings_in
from harness.model.results import Cell, Result
from harness.model.subject import Subject

EXAMPLES = "example/"


def examples_in_words(subject: Subject, cells: list[Cell], results: list[Result]) -> str:
    """A line with the outcome of each example, and one with the first new failure."""
    verdicts = []
    for cell in sorted(cells, key=lambda cell: cell.scenario):
        verdicts.append(f"{cell.scenario}: {cell.outcome}")
    lines = [f"{subject.id}: the worked examples. {'; '.join(dict.fromkeys(verdicts))}."]
    for sighting in sightings_in(results):
        if sighting.result.outcome == "fail" and not sighting.is_excused:
            lines.append(f"  {sighting.finding.summary}")
            break
    return "\n".join(lines)


def why_hopeless(subject: Subject, results: list[Result], drifted: list[str]) -> str:
    """Why the other cells would only say the same again; empty if they may say more.

    `drifted` are the operations whose mappings do not fit the tools that the server lists.
    """
    if not _ever_started(results):
        return "The server did not start"
    assert subject.surface, "a subject that started was installed"
    misfits = set()
    for result in results:
        if result.outcome == "error" and result.clause.startswith("adapter."):
            misfits.add(result.cell)
    fits_no_example = misfits == {result.cell for result in results}
    most_have_drifted = len(drifted) > len(subject.surface.operations) / 2
    if fits_no_example or most_have_drifted:
        return "The adapter does not fit the server"
    return ""


def _ever_started(results: list[Result]) -> bool:
    """Whether the server may be able to start. False if it was tried and never answered."""
    for result in results:
        if result.clause == "server.lists-tools" and result.outcome == "pass":
            return True
        if result.clause == "adapter.protocol" and result.outcome == "error":
            return True
    # A cell that was never played, for lack of a tool or of a newer tmux, shows nothing.
    return all(result.outcome == "unsupported" for result in results)
