"""Read a run's folder, which may have come from anywhere."""

from pathlib import Path
from typing import Any, cast

from harness.model.results import Cell, Run
from harness.runs.contradictions import FETCH_AGAIN, require_sound_faults, require_sound_run
from harness.runs.migration import migrate_run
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
    if "faults" not in data:
        migrate_run(run, path)
    require_sound_faults(run, path)
    for number, row in run.get("shard", {}).get("rows", {}).items():
        for layer in ("own", "inherited"):
            place: list[str | int] = ["shard", "rows", number, "known", layer]
            validate_part(row["known"][layer], own_schema("known"), path, place)
    return run


def _one_of_each_shape(data: Any) -> Any:
    """A matrix has 200,000 results of a few shapes, and jsonschema would take a minute on them."""
    results = data.get("results") if isinstance(data, dict) else None
    if not isinstance(results, list):
        return data

    def shape(result: Any) -> object:
        if not isinstance(result, dict) or "findings" in result:
            return id(result)
        if "calls" in result:  # the same for each port and tmux
            return str(result["calls"])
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
