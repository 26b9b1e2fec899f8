"""Write every report of a run, from run.json and its recordings."""

import os
from pathlib import Path

from harness.model.results import Run
from harness.report.badge import badges
from harness.report.junit import junit_xml
from harness.report.markdown import summary
from harness.report.page import Extras, page
from harness.report.private import PrivatePaths
from harness.support.files import write_atomic
from harness.support.progress import Progress

_JOB_SUMMARY_BYTES = 2**20  # GitHub drops the whole of a larger one


def write_reports(
    run: Run, folder: Path, out: Path, progress: Progress, extras: Extras | None = None
) -> None:
    """`folder` holds the run's recordings."""
    write_atomic(out / "index.html", page(run, folder, progress, extras))
    run = PrivatePaths(run).hide_run(run)
    for name, svg in badges(run).items():
        write_atomic(out / "badges" / name, svg)
    write_atomic(out / "junit.xml", junit_xml(run))
    write_atomic(out / "summary.md", summary(run))
    _append_to_job_summary(run, progress)


def _append_to_job_summary(run: Run, progress: Progress) -> None:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as stream:
            text = summary(run, _JOB_SUMMARY_BYTES - stream.tell() - 1)
            stream.write(f"\n{text}".encode() if text else b"")
    except OSError as error:
        progress(f"{name}: the job summary cannot be written: {error.strerror}.")
    else:
        if not text:
            progress("The job summary is full; summary.md has this run.")
