"""Show a finished run in the terminal, as `run`, `explore`, `judge` and `merge` do."""

import contextlib
import sys
from pathlib import Path

from harness.cli.ending import ignore_interrupts, output_may_be_lost
from harness.install.harness_output import RUN_FILES
from harness.model.exit_status import exit_status
from harness.model.run import Run
from harness.support.errors import ConformError
from harness.support.files import write_atomic
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import to_stderr

_IGNORED_BY_GIT = "".join(f"/{name}\n" for name in RUN_FILES)
_IGNORED_BY_EARLIER_RELEASES = (
    b"/.gitignore\n/run.json\n/index.html\n/junit.xml\n/summary.md\n/badges\n/drafts\n/recordings\n"
)


def conclude(finished: Run, folder: Path) -> int:
    """Show a run that has been written to `folder`, and give its exit status.

    The reports state that status by now, so nothing here may change it.
    """
    # Ctrl-C cuts only the listing short, even if it comes during this slow import.
    with contextlib.suppress(KeyboardInterrupt), output_may_be_lost():
        from harness.report.terminal import show_findings

        if folder == DEFAULT_OUT:
            _hide_from_git(folder)
        show_findings(finished, folder=folder)

    ignore_interrupts()
    from harness.report.terminal import show_verdict

    with output_may_be_lost():
        sys.stdout.flush()  # so that the two streams keep their order in one log
        to_stderr(f"Report: {folder / 'index.html'}")
    with output_may_be_lost():
        show_verdict(finished)
    return exit_status(finished)


def _hide_from_git(folder: Path) -> None:
    """Write a .gitignore for the run's files. One that the user wrote or edited stays as it is."""
    path = folder / ".gitignore"
    is_outdated = path.is_file() and path.read_bytes() == _IGNORED_BY_EARLIER_RELEASES
    if path.is_symlink() or (path.exists() and not is_outdated):
        return
    try:
        write_atomic(path, _IGNORED_BY_GIT)
    except ConformError as error:  # the run is saved, so this is worth only a warning
        to_stderr(error.message)
