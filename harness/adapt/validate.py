"""Load an adapter, check it against the live tools, and run the examples."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import UNSET

from harness.adapters.ports import load_port
from harness.contract.operations import operations
from harness.contract.scenarios import select_scenarios
from harness.judge import UNFINISHED
from harness.model.adapter import Surface
from harness.model.ports import Port, Target
from harness.model.recording import load_recording
from harness.model.results import Result
from harness.model.run import Run
from harness.model.scenario import operation_of
from harness.runs.live import run
from harness.runs.worked_examples import EXAMPLES
from harness.sandbox.choose import choose_sandbox
from harness.scheduling.request import Request
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.progress import Progress, silent
from harness.support.text import fold

# Broken, these say that the adapter does not describe the server. Other clauses judge the server.
_OF_THE_ADAPTER = ("adapter.", "reply.fields")


@dataclass(frozen=True)
class ServerToAdapt:
    """The server to adapt, and the sandbox that it runs in."""

    command: tuple[str, ...] | None  # None for the one that the adapter names
    mounts: tuple[Path, ...]
    isolation: str

    def target(self, port: Port) -> Target:
        return Target(port, server=self.command, mounts=self.mounts)


@dataclass
class Validation:
    surface: Surface | None = None  # None if the adapter does not load
    run: Path | None = None
    errors: list[str] = field(default_factory=list)  # why the adapter is invalid
    failures: list[str] = field(default_factory=list)  # what the examples found
    blamed: list[tuple[str, str]] = field(default_factory=list)  # operations, perhaps with a field

    @property
    def mapped(self) -> list[str]:
        return [name for name in operations() if self.surface and name in self.surface.operations]

    @property
    def unmapped(self) -> list[str]:
        return [name for name in operations() if name not in self.mapped]

    @property
    def undecided(self) -> list[str]:
        """Neither mapped nor declared a gap."""
        gaps = self.surface.gaps if self.surface else {}
        return [name for name in self.unmapped if name not in gaps]

    @property
    def status(self) -> Literal["clean", "partial", "invalid"]:
        if self.errors:
            return "invalid"
        return "partial" if self.failures or self.undecided else "clean"


def sandboxed_isolation(wanted: str, progress: Progress) -> str:
    """The back end to use. Tools are called on a guess, so it is never `none`."""
    remedy = "Use --isolation bwrap or docker; `conform doctor` says which works here."
    if wanted == "none":
        raise UsageError("adapt calls tools that it does not know, so it needs a sandbox.", remedy)
    return choose_sandbox(wanted, progress)


def validate(
    folder: Path,
    server: ServerToAdapt,
    out: Path,
    home: Path | None = None,
    progress: Progress = silent,
) -> Validation:
    """Judge the adapter in `folder`, with the run in `out`. A draft is to live in `home`."""
    try:
        port = load_port(folder)
    except InvalidFile as error:
        said = f"{error.message} {error.next_step}"
        return Validation(errors=[said.replace(f"{folder}/", "") if home else said])
    validation = Validation(port.surfaces[-1])
    if not validation.mapped:
        validation.errors.append("The adapter maps no operation.")
        return validation
    target = server.target(port)
    examples = select_scenarios(["example/*", "startup/adapter"])
    finished = run(
        Request([target], examples, isolation=server.isolation, jobs=1, out=out), progress
    )
    if finished.interrupted:
        raise KeyboardInterrupt
    validation.run, validation.surface = (
        out,
        validation.surface
        if finished.subjects[0].surface is None
        else finished.subjects[0].surface,
    )
    for result in finished.results:
        _weigh(validation, finished, result)
    of_examples = [each for each in finished.results if each.scenario.startswith(EXAMPLES)]
    if not any(result.clause == "adapter.tools" for result in of_examples):
        validation.errors.append(_why_no_tools(finished))
    validation.errors = list(dict.fromkeys(validation.errors))
    return validation


def _weigh(validation: Validation, finished: Run, result: Result) -> None:
    clause, outcome = result.clause, result.outcome
    if outcome == "error" and not result.findings:
        if result.reason.startswith(UNFINISHED):
            return  # the blocked step says why
        raise ConformError(result.reason)
    if outcome == "blocked" and not validation.failures and not _has_a_cause(finished, result):
        validation.failures.append(f"{result.scenario} could not go on: {result.reason}.")
    if outcome not in ("fail", "error"):
        return
    for finding in result.findings:
        summary = finding.summary.rstrip(".")
        if not clause.startswith(_OF_THE_ADAPTER):
            validation.failures.append(f"{result.scenario} fails {clause}: {summary}.")
            continue
        validation.errors.append(f"{summary}{'' if summary.endswith('?') else '.'}")
        if finding.step is not None and validation.run:
            cell = next(each for each in finished.cells if each.id == result.cell)
            step = load_recording(validation.run / cell.recording).steps[finding.step]
            absent = finding.expected if finding.actual in (None, UNSET) else None
            validation.blamed.append((operation_of(step.spec), str(absent or "")))


def _has_a_cause(finished: Run, blocked: Result) -> bool:
    same_cell = (each for each in finished.results if each.cell == blocked.cell)
    return any(bool(each.findings) for each in same_cell)


def _why_no_tools(finished: Run) -> str:
    examples = [cell for cell in finished.cells if cell.scenario.startswith(EXAMPLES)]
    if all(cell.outcome == "unsupported" for cell in examples):
        return "Neither example can be played with the operations that the adapter maps."
    stderr = next((cell.stderr for cell in finished.cells if cell.stderr), "")
    reasons = (each.reason for each in finished.results if each.outcome != "pass")
    said = stderr.strip().rpartition("\n")[2] or next(filter(None, reasons), "it said nothing")
    return f"With these launch settings the server does not list its tools: {fold(said, 200)}"
