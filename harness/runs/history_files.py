"""Read earlier runs into a history, or find the one beside a run's reports."""

from pathlib import Path

from harness.model.run import Run
from harness.model.stored import from_json
from harness.report.history import History, empty_history, last_started, with_run
from harness.report.private import PrivatePaths
from harness.runs.file_names import HISTORY
from harness.runs.load import load_run
from harness.runs.own_files import FileRecognizer
from harness.support.errors import UsageError
from harness.support.files import read_json
from harness.support.schemas import validate_file


def history_of(run: Run, earlier: list[Path]) -> History:
    """The history that ends with `run`.

    `earlier` are runs' folders in any order, and at most one history.json.
    """
    files = [path for path in earlier if path.is_file() and path.name != "run.json"]
    if len(files) > 1:
        raise UsageError(
            f"--history has two histories, {files[0]} and {files[1]}.",
            "Give the newer one: it holds the other's runs.",
        )
    history = _load(files[0]) if files else empty_history()
    if last_started(history) > run.started:
        raise _too_new(files[0])
    # A run can take 100 MB, so they are put in order first and then read one at a time.
    dated = [(load_run(path).started, path) for path in earlier if path not in files]
    for started, path in sorted(dated):
        if started > run.started:
            raise _too_new(path)
        if started >= last_started(history):
            history = _with_public_run(history, load_run(path))
        elif all(each.started != started for each in history.runs):
            raise UsageError(
                f"--history {path} is older than the last run in {files[0]}.",
                "Leave it out, or give the runs' folders with no history.json.",
            )
    return _with_public_run(history, run)


def kept_history(run: Run, folder: Path) -> History | None:
    """The history that was made for this run, if there is one in its folder."""
    if not FileRecognizer(folder).is_ours(HISTORY):
        return None
    history = _load(folder / HISTORY)
    return history if last_started(history) == run.started else None


def _with_public_run(history: History, run: Run) -> History:
    return with_run(history, PrivatePaths(run).hide_run(run))


def _load(path: Path) -> History:
    data = read_json(path)
    validate_file(data, "history", path)
    return from_json(data, History)


def _too_new(path: Path) -> UsageError:
    return UsageError(
        f"--history {path} has a run that started after this one.",
        "Report on the newest run, and give the others to --history.",
    )
