"""Diagrams of a call's path, drawn with Pikchr. They need the `diagrams` extra."""

import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path

from harness.model.recording import Recording
from harness.model.results import Evidence
from harness.support.background import in_background
from harness.support.errors import ConformError, UsageError
from harness.support.progress import silent, to_stderr

FETCH_SECONDS = 20  # how long a report waits for fossil


def is_installed() -> bool:
    return importlib.util.find_spec("resvg_py") is not None


def require_extra() -> None:
    if not is_installed():
        raise UsageError(
            "Diagrams need the `diagrams` extra.",
            "Install it: in a clone, pip install '.[diagrams]'.",
        )


def drawer() -> Callable[[Recording, Evidence], str | None] | None:
    """For a report: a function from a finding to SVG, or None without the extra.

    It costs nothing until it is called, and gives None for what it cannot draw.
    """
    if not is_installed():
        return None
    find_fossil = functools.cache(_fossil_for_a_report)

    def draw(recording: Recording, evidence: Evidence) -> str | None:
        # Every run imports this module, and most draw nothing.
        from harness.diagrams.pikchr import render
        from harness.diagrams.sequence import source_of_finding

        try:
            source = source_of_finding(recording, evidence)
            if source is None or (fossil := find_fossil()) is None:
                return None
            return render(fossil, source, evidence.summary).svg
        except ConformError as error:
            to_stderr(f"note: a diagram was left out. {error.message.splitlines()[0]}")
            return None

    return draw


def _fossil_for_a_report() -> Path | None:
    from harness.install.tools import provide_fossil

    # In a thread, since another process may hold the cache's lock for a slow download of its own.
    fetching = in_background(lambda: provide_fossil(silent, FETCH_SECONDS))
    try:
        return fetching.result(FETCH_SECONDS + 5)
    except (ConformError, OSError):  # a timeout is an OSError
        to_stderr("note: no diagrams, as fossil could not be fetched. `conform diagram` says why.")
        return None
