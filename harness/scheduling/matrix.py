"""The jobs of a CI workflow: one for each port that can be installed."""

import json
from dataclasses import dataclass

from harness.adapters.ports import surface_for
from harness.adapters.support import too_old
from harness.install.tools import tmux_versions
from harness.model.ports import DEFAULT_TMUX, Port
from harness.support.errors import UsageError
from harness.support.files import Json


@dataclass(frozen=True)
class ExpectedRun:
    """A job of the matrix, as a merge needs to know it."""

    port: str
    version: str
    tmux: str


def job_for(port: Port, version: str) -> Json:
    return {"port": port.name, "version": version, "ecosystem": port.install["ecosystem"]}


def tmux_range(port: Port, version: str) -> Json:
    """The oldest tmux on offer that the release supports, and the newest."""
    surface = surface_for(port, version)
    supported = [tmux for tmux in tmux_versions() if not too_old(surface.minimum_tmux, tmux)]
    if not supported:
        supported = tmux_versions()[-1:]  # the job then says which tmux the release needs
    return {"oldest_tmux": supported[0], "newest_tmux": supported[-1]}


def _expected(job: Json) -> ExpectedRun:
    return ExpectedRun(
        port=str(job["port"]),
        version=str(job["version"]),
        tmux=str(job.get("newest_tmux", DEFAULT_TMUX)),
    )


def read_matrix(text: str) -> list[ExpectedRun]:
    """`text` is what `conform list --matrix` printed."""
    try:
        jobs = json.loads(text)["include"]
        return [_expected(job) for job in jobs]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(
            "--matrix: that is not a list of jobs, each with a port and a version.",
            "Give the line that `conform list --matrix` printed.",
        ) from None
