"""Read a run's folder, which may have come from anywhere."""

from collections.abc import Callable, Iterator
from pathlib import Path

from harness.errors import InvalidFile
from harness.files import read_json
from harness.recording import Recording, as_recording
from harness.report.summary import release_of
from harness.results import Run, load_run


def read_run(given: Path) -> Run:
    """Like `load_run`, and sure that all that the run's parts name is there."""
    run = load_run(given)
    if cause := next(_loose_ends(run), None):
        path = given if given.is_file() else given / "run.json"
        raise InvalidFile(f"{path}: {cause}.", "Fetch it again, whole, or run it again.")
    return run


def _loose_ends(run: Run) -> Iterator[str]:
    subjects = {subject["id"]: release_of(subject) for subject in run["subjects"]}
    cells = {cell["id"]: release_of(cell) for cell in run["cells"]}
    for index, cell in enumerate(run["cells"]):
        if subjects.get(cell["subject"]) != release_of(cell):
            yield f"cells[{index}]: it is of no subject in `subjects`"
    for index, result in enumerate(run["results"]):
        if cells.get(result["cell"]) != release_of(result):
            yield f"results[{index}]: it is of no cell in `cells`"
        if result["clause"] not in run["clauses"]:
            yield f"results[{index}]: `clauses` lacks {result['clause']!r}"
    for name in sorted(cells.keys() - {result["cell"] for result in run["results"]}):
        yield f"results: the cell {name} has none"


def from_recording(folder: Path, name: str, show: Callable[[Recording], str]) -> str:
    """Checking a recording against its schema costs more than showing it, so it only explains."""
    path = folder / name
    if "\0" in name or not path.resolve().is_relative_to(folder.resolve()):
        raise InvalidFile(f"{path}: it is outside the run's folder.")
    data = read_json(path)
    try:
        return show(data)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        as_recording(data, path)
        raise InvalidFile(f"{path}: it cannot be drawn: {error!r:.200}.") from None
