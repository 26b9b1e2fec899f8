"""Read a run's folder, which may have come from anywhere."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import msgspec

from harness.model.results import Cell
from harness.model.run import Run, ShardPlan
from harness.model.stored import from_json, wrong_shape
from harness.runs.contradictions import FETCH_AGAIN, require_sound_faults, require_sound_run
from harness.runs.file_names import RUN
from harness.runs.migration import add_required_keys, is_of_first_release, migrate_run
from harness.support.errors import InvalidFile
from harness.support.files import read_json
from harness.support.schemas import own_schema, validate_file, validate_part


def load_run(folder: Path) -> Run:
    """The run in `folder`, which may also be the path of a run.json."""
    path = folder if folder.is_file() else folder / RUN
    if not path.is_file():
        raise InvalidFile(f"{path}: no such file.", "Name a folder that `conform run` wrote.")
    data = read_json(path)
    validate_file(_with_one_result_of_each_shape(data), "run", path)

    needs_migration = is_of_first_release(data)
    if needs_migration:
        add_required_keys(data, path)
    try:
        run = from_json(data, Run)
    except msgspec.ValidationError as error:
        raise wrong_shape(path, error, FETCH_AGAIN) from None

    # The migration looks up each result's cell and subject, so those are checked before it.
    require_sound_run(run, path)
    if needs_migration:
        run = migrate_run(run)
    require_sound_faults(run, path)
    if run.shard:
        _require_valid_baselines(run.shard, path)
    return run


def _require_valid_baselines(shard: ShardPlan, path: Path) -> None:
    for number, row in shard.rows.items():
        for layer in ("own", "inherited"):
            place: list[str | int] = ["shard", "rows", number, "known", layer]
            validate_part(row.known[layer], own_schema("known"), path, place)


def _with_one_result_of_each_shape(data: Any) -> Any:
    """A smaller run for the schema to check, with one of each group of results that are alike.

    A matrix has 200,000 results of a few shapes, and jsonschema would take a minute on them.
    msgspec still checks the types of all of them.
    """
    if not isinstance(data, dict) or not isinstance(data.get("results"), list):
        return data
    by_shape = {_shape_of(result): result for result in data["results"]}
    return {**data, "results": list(by_shape.values())}


def _shape_of(result: Any) -> Hashable:
    """A value that is equal for results of which the schema needs to see only one."""
    if not isinstance(result, dict) or "findings" in result:
        return id(result)  # each of these is checked
    if "calls" in result:  # they are the same for each port and tmux
        return str(result["calls"])
    types = tuple(map(type, result.values()))
    return str(result.get("outcome")), tuple(result), types


def recording_path(folder: Path, cell: Cell) -> Path:
    """Where the cell's recording is. Raises InvalidFile unless it is a file in the folder."""
    path = folder / cell.recording
    # `resolve` raises ValueError for a path that holds a NUL.
    is_inside = "\0" not in str(path) and path.resolve().is_relative_to(folder.resolve())
    if not is_inside or not path.is_file():
        cause = f"the recording {path} is not in its folder"
        raise InvalidFile(f"{folder / RUN}: {cause}.", FETCH_AGAIN)
    return path
