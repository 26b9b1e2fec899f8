"""The rows that a merged run shows for ports of which it was given no run."""

from dataclasses import dataclass, field

from msgspec import structs

from harness.adapters.ports import find_port, port_names
from harness.judge import whole_cell
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.model.results import Cell, Result
from harness.model.scenario import ScenarioSettings
from harness.model.subject import Subject
from harness.runs.writer import new_cell
from harness.scheduling.installs import needs_built_server
from harness.scheduling.matrix import ExpectedRun
from harness.scheduling.plan import INSTALL_TITLE, install_cell
from harness.scheduling.subjects import describe

_LOST = "Its job left no run.\nNext: Read that job's log, and run it again."


@dataclass(frozen=True)
class LostJob:
    """The one cell that stands for a job which left no run, and its one result."""

    cell: Cell
    error: Result


@dataclass
class AbsentPorts:
    """What a merge adds to its parts, so that every port has a row."""

    subjects: list[Subject] = field(default_factory=list)
    lost_jobs: list[LostJob] = field(default_factory=list)


def absent_ports(jobs: list[ExpectedRun], present: set[str]) -> AbsentPorts:
    """A job with no run is an error. A port with no job is only shown as not run."""
    absent = AbsentPorts()
    for job in jobs:
        if job.port in present:
            continue
        subject = describe(Target(find_port(job.port)), job.version, job.tmux, "")
        subject = structs.replace(subject, error=_LOST)
        key = install_cell(subject).key
        rerun = ["conform", "run", f"{job.port}@{job.version}"]
        cell = new_cell(key, 1, ScenarioSettings(title=INSTALL_TITLE), rerun)
        absent.subjects.append(subject)
        absent.lost_jobs.append(LostJob(cell, whole_cell(key, 1, "error", _LOST)))

    planned = {job.port for job in jobs}
    for name in port_names():
        if name not in planned | present:
            absent.subjects.append(_left_out(find_port(name)))
    return absent


def _left_out(port: Port) -> Subject:
    why = "It has no package to install." if needs_built_server(port) else "It was given no job."
    subject = describe(Target(port), port.version, DEFAULT_TMUX, "")
    return structs.replace(subject, error=why, notes=[why], left_out=True)
