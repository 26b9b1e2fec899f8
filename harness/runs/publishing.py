"""Write a run's files: the drafts of baselines, run.json and the reports."""

import contextlib
import json
import shlex
from pathlib import Path

from msgspec import structs

from harness.model.run import Run
from harness.model.stored import to_json
from harness.runs.draft_baselines import write_drafts
from harness.runs.file_names import RUN
from harness.runs.folder import remove_unchanged, write_file
from harness.support.errors import ConformError
from harness.support.progress import to_stderr


def publish(run: Run, folder: Path) -> None:
    """Write all the files of a run but its recordings."""
    save_run(save_drafts(run, folder), folder)


def save_drafts(run: Run, folder: Path) -> Run:
    """Write the drafts of baselines, and give the run with their names in it."""
    if drafts := write_drafts(run, folder):
        return structs.replace(run, drafts=drafts)
    return run


def save_run(run: Run, folder: Path) -> None:
    """Write run.json, and then the reports."""
    write_file(folder, RUN, _text_of(run))
    _write_reports(run, folder)


def _text_of(run: Run) -> str:
    """JSON with a line for each cell and result, which is small and suits grep and diff."""
    members = []
    for key, value in to_json(run).items():
        if isinstance(value, list) and value:
            items = ",\n  ".join(json.dumps(item) for item in value)
            members.append(f' "{key}": [\n  {items}\n ]')
        else:
            members.append(f' "{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(members) + "\n}\n"


def _write_reports(run: Run, folder: Path) -> None:
    # These are slow to import, and the first cell of a run need not wait for them.
    from harness.diagrams import drawer
    from harness.report.page import Extras
    from harness.report.write import append_to_job_summary, report_files

    reports = report_files(run, folder, to_stderr, Extras(draw=drawer()))
    try:
        for name, text in reports.items():
            write_file(folder, name, text)
        append_to_job_summary(run, to_stderr)
    except BaseException:
        # The command will end with another status than the one that the reports state.
        with contextlib.suppress(ConformError, OSError):
            remove_unchanged(folder, list(reports))
        to_stderr(f"No report was kept. `conform report {shlex.quote(str(folder))}` writes them.")
        raise
