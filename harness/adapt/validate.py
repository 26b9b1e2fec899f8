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
from harness.model.results import Evidence, Result
from harness.model.run import Run
from harness.model.scenario import operation_of
from harness.runs.live import run
from harness.runs.worked_examples import EXAMPLES
from harness.sandbox.choose import choose_sandbox
from harness.scheduling.request import Request
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.progress import Progress, silent
from harness.support.text import fold

# If one of these fails, the adapter does not describe the server. Other clauses judge the server.
_CLAUSES_OF_THE_ADAPTER = ("adapter.", "reply.fields")


@dataclass(frozen=True)
class ServerToAdapt:
    """The server to adapt, and the sandbox that it runs in."""

    command: tuple[str, ...] | None  # None for the one that the adapter names
    mounts: tuple[Path, ...]
    isolation: str

    def target(self, port: Port) -> Target:
        return Target(port, server=self.command, mounts=self.mounts)


@dataclass(frozen=True)
class Blame:
    """The part of an adapter that an error comes from."""

    operation: str
    field: str  # the one that a reply lacked, or empty if the error is of another kind


@dataclass
class Validation:
    """What validating an adapter found. `validate` makes it."""

    surface: Surface | None = None  # None if the adapter does not load
    run: Path | None = None
    errors: list[str] = field(default_factory=list)  # why the adapter is invalid
    failures: list[str] = field(default_factory=list)  # what the examples found
    blamed: list[Blame] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return self.errors + self.failures

    @property
    def mapped(self) -> list[str]:
        if self.surface is None:
            return []
        return [name for name in operations() if name in self.surface.operations]

    @property
    def unmapped(self) -> list[str]:
        return [name for name in operations() if name not in self.mapped]

    @property
    def undecided(self) -> list[str]:
        """The operations that are neither mapped nor declared a gap."""
        gaps = self.surface.gaps if self.surface else {}
        return [name for name in self.unmapped if name not in gaps]

    @property
    def status(self) -> Literal["clean", "partial", "invalid"]:
        if self.errors:
            return "invalid"
        if self.failures or self.undecided:
            return "partial"
        return "clean"


def sandboxed_isolation(wanted: str, progress: Progress) -> str:
    """The back end to use. Tools are called on a guess, so it is never `none`."""
    remedy = "Use --isolation bwrap or docker; `conform doctor` says which works here."
    if wanted == "none":
        raise UsageError("adapt calls tools that it does not know, so it needs a sandbox.", remedy)
    return choose_sandbox(wanted, progress)


def validate(folder: Path, server: ServerToAdapt, out: Path, is_draft: bool = False) -> Validation:
    """Judge the adapter in `folder`, with the run in `out`."""
    try:
        port = load_port(folder)
    except InvalidFile as error:
        message = f"{error.message} {error.next_step}"
        if is_draft:  # its folder is temporary, and means nothing to the user or the agent
            message = message.replace(f"{folder}/", "")
        return Validation(errors=[message])
    validation = Validation(port.surfaces[-1])
    if not validation.mapped:
        validation.errors.append("The adapter maps no operation.")
        return validation

    scenarios = select_scenarios(["example/*", "startup/adapter"])
    request = Request([server.target(port)], scenarios, isolation=server.isolation, jobs=1, out=out)
    finished = run(request, silent)
    if finished.interrupted:
        raise KeyboardInterrupt
    validation.run = out
    # The release that the adapter installs may be for an older surface than the newest.
    validation.surface = finished.subjects[0].surface or validation.surface
    for result in finished.results:
        _add_result(validation, result, finished, out)
    if not _has_listed_tools(finished):
        validation.errors.append(_why_no_tools(finished))
    validation.errors = list(dict.fromkeys(validation.errors))
    return validation


def _add_result(validation: Validation, result: Result, finished: Run, out: Path) -> None:
    if result.outcome == "blocked":
        if not validation.failures and not _has_findings(finished, result.cell):
            validation.failures.append(f"{result.scenario} could not go on: {result.reason}.")
        return
    if result.outcome not in ("fail", "error"):
        return
    if result.outcome == "error" and not result.findings:
        if result.reason.startswith(UNFINISHED):
            return  # the blocked step says why
        raise ConformError(result.reason)

    for finding in result.findings:
        summary = finding.summary.rstrip(".")
        if not result.clause.startswith(_CLAUSES_OF_THE_ADAPTER):
            validation.failures.append(f"{result.scenario} fails {result.clause}: {summary}.")
            continue
        validation.errors.append(summary if summary.endswith("?") else f"{summary}.")
        if finding.step is not None:
            cell = next(cell for cell in finished.cells if cell.id == result.cell)
            step = load_recording(out / cell.recording).steps[finding.step]
            validation.blamed.append(Blame(operation_of(step.spec), _absent_field(finding)))


def _absent_field(finding: Evidence) -> str:
    """The field that the finding expected and that was not there at all, or ""."""
    if finding.actual not in (None, UNSET) or finding.expected in (None, UNSET):
        return ""
    return str(finding.expected)


def _has_findings(finished: Run, cell: str) -> bool:
    return any(result.cell == cell and result.findings for result in finished.results)


def _has_listed_tools(finished: Run) -> bool:
    """Whether an example got as far as comparing the adapter with tools/list."""
    for result in finished.results:
        if result.scenario.startswith(EXAMPLES) and result.clause == "adapter.tools":
            return True
    return False


def _why_no_tools(finished: Run) -> str:
    examples = [cell for cell in finished.cells if cell.scenario.startswith(EXAMPLES)]
    if all(cell.outcome == "unsupported" for cell in examples):
        return "Neither example can be played with the operations that the adapter maps."
    cause = fold(_likeliest_cause(finished), 200)
    return f"With these launch settings the server does not list its tools: {cause}"


def _likeliest_cause(finished: Run) -> str:
    """The server's last line on stderr, or else the reason of a result that did not pass."""
    for cell in finished.cells:
        if cell.stderr.strip():
            return cell.stderr.strip().rpartition("\n")[2]
    for result in finished.results:
        if result.outcome != "pass" and result.reason:
            return result.reason
    return "it said nothing"
