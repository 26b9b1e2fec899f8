"""Read a run's folder, which may have come from anywhere."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from harness.model.results import Cell, Run
from harness.report.summary import release_of
from harness.support.errors import InvalidFile
from harness.support.files import read_json
from harness.support.schemas import own_schema, validate_file, validate_part

FETCH_AGAIN = "Fetch that folder again, whole, or run it again."


def load_run(folder: Path) -> Run:
    """The run in `folder`, which may also be the path of a run.json."""
    path = folder if folder.is_file() else folder / "run.json"
    if not path.is_file():
        raise InvalidFile(f"{path}: no such file.", "Name a folder that `conform run` wrote.")
    data = read_json(path)
    validate_file(_one_of_each_shape(data), "run", path)
    run = cast(Run, data)
    if cause := next(_loose_ends(run), None):
        raise InvalidFile(f"{path}: {cause}.", FETCH_AGAIN)
    for number, row in run.get("shard", {}).get("rows", {}).items():
        for key in ("entries", "applying"):
            entries = own_schema("known")["properties"]["known"]
            validate_part(row[key], entries, path, ["shard", "rows", number, key])
    _add_adapters(run)
    return run


def _add_adapters(run: Run) -> None:
    """A run from before subjects had `adapter` has that folder only in its rerun commands."""
    if "counts" in run:
        return
    subjects = {subject["id"]: subject for subject in run["subjects"]}
    for cell in run["cells"]:
        if cell["rerun"][1:2] == ["run"] and cell["rerun"][2].startswith("/"):
            subjects[cell["subject"]]["adapter"] = cell["rerun"][2]


def _one_of_each_shape(data: Any) -> Any:
    """A matrix has 200,000 results of a few shapes, and jsonschema would take a minute on them."""
    results = data.get("results") if isinstance(data, dict) else None
    if not isinstance(results, list):
        return data

    def shape(result: Any) -> object:
        if not isinstance(result, dict) or "findings" in result:
            return id(result)
        return str(result.get("outcome")), *result, *map(type, result.values())

    return {**data, "results": list({shape(result): result for result in results}.values())}


def _loose_ends(run: Run) -> Iterator[str]:
    subjects = {subject["id"]: release_of(subject) for subject in run["subjects"]}
    cells = {cell["id"]: release_of(cell) for cell in run["cells"]}
    planned = run["shard"]["cells"] if "shard" in run else cells
    for name in sorted(cells.keys() ^ planned.keys()):
        yield f"the shard's plan and its cells disagree on {name}"
    for index, cell in enumerate(run["cells"]):
        if subjects.get(cell["subject"]) != release_of(cell):
            yield f"cells[{index}]: it is of no subject in `subjects`"
    for index, result in enumerate(run["results"]):
        if cells.get(result["cell"]) != release_of(result):
            yield f"results[{index}]: it is of no cell in `cells`"
        if result["clause"] not in run["clauses"]:
            yield f"results[{index}]: `clauses` lacks {result['clause']!r}"
    for name in sorted(cells.keys() - {result["cell"] for result in run["results"]}):
        yield f"its cells and its results disagree: the cell {name} has none"
    for row in run["shard"]["rows"].values() if "shard" in run else ():
        if row["subject"] not in subjects:
            yield f"it does not describe the subject {row['subject']}"


def recording_path(folder: Path, cell: Cell) -> Path:
    """Where the cell's recording is. Raises InvalidFile unless it is a file in the folder."""
    path = folder / cell["recording"]
    if "\0" in str(path) or not (
        path.resolve().is_relative_to(folder.resolve()) and path.is_file()
    ):
        cause = f"the recording {path} is not in its folder"
        raise InvalidFile(f"{folder / 'run.json'}: {cause}.", FETCH_AGAIN)
    return path
