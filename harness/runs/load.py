"""Read a run's folder, which may have come from anywhere."""

from pathlib import Path
from typing import Any, cast

from harness.model.results import Cell, Run
from harness.runs.contradictions import FETCH_AGAIN, require_sound_run
from harness.support.errors import InvalidFile
from harness.support.files import read_json
from harness.support.schemas import own_schema, validate_file, validate_part


def load_run(folder: Path) -> Run:
    """The run in `folder`, which may also be the path of a run.json."""
    path = folder if folder.is_file() else folder / "run.json"
    if not path.is_file():
        raise InvalidFile(f"{path}: no such file.", "Name a folder that `conform run` wrote.")
    data = read_json(path)
    validate_file(_one_of_each_shape(data), "run", path)
    run = cast(Run, data)
    require_sound_run(run, path)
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


def recording_path(folder: Path, cell: Cell) -> Path:
    """Where the cell's recording is. Raises InvalidFile unless it is a file in the folder."""
    path = folder / cell["recording"]
    if "\0" in str(path) or not (
        path.resolve().is_relative_to(folder.resolve()) and path.is_file()
    ):
        cause = f"the recording {path} is not in its folder"
        raise InvalidFile(f"{folder / 'run.json'}: {cause}.", FETCH_AGAIN)
    return path
