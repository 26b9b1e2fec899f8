"""Write the text of every report of a run, from run.json and its recordings."""

import os
from pathlib import Path

from harness.model.run import Run
from harness.report.badge import badges
from harness.report.junit import junit_xml
from harness.report.markdown import summary
from harness.report.page import Extras, page
from harness.report.private import PrivatePaths
from harness.support.progress import Progress

_JOB_SUMMARY_BYTES = 2**20  # GitHub drops the whole of a larger one


def report_files(
    run: Run, folder: Path, progress: Progress, extras: Extras | None = None
) -> dict[str, str]:
    """Each report's text, by its name in a run's folder. `folder` holds the run's recordings."""
    # The page takes the run as it is, since it needs the real paths to hide them in recordings.
    files = {"index.html": page(run, folder, progress, extras)}
    run = PrivatePaths(run).hide_run(run)
    for name, svg in badges(run).items():
        files[f"badges/{name}"] = svg
    files["junit.xml"] = junit_xml(run)
    files["summary.md"] = summary(run)
    return files


def append_to_job_summary(run: Run, progress: Progress) -> None:
    """On GitHub Actions, add the run to the job's summary, as far as that has room."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    run = PrivatePaths(run).hide_run(run)
    try:
        with Path(name).open("ab") as stream:
            text = summary(run, _JOB_SUMMARY_BYTES - stream.tell() - 1)
            if text:
                stream.write(f"\n{text}".encode())
    except OSError as error:
        progress(f"{name}: the job summary cannot be written: {error.strerror}.")
        return
    if not text:
        progress("The job summary is full; summary.md has this run.")
