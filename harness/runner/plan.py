"""What is to be run: subjects, made ready, by scenarios by revisions."""

import shlex
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from harness.catalog.baseline import for_release, load_baseline
from harness.catalog.ports import OWN_SERVERS, surface_for, surface_of_installed
from harness.catalog.scenarios import SCENARIOS, Scenario
from harness.errors import ConformError, UsageError
from harness.files import Json
from harness.paths import DEFAULT_OUT, PORTS
from harness.progress import Progress
from harness.recording import DEFAULT_REVISION, REVISIONS, CellKey
from harness.results import Subject, cell_id, subject_id
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named
from harness.subject import DEFAULT_TMUX, Installed, Port, Target, Tools


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    targets: list[Target]
    scenarios: list[Scenario]
    tmuxes: list[str] = field(default_factory=lambda: [DEFAULT_TMUX])
    protocols: list[str] = field(default_factory=list)  # empty for each scenario's default
    isolation: str = "auto"
    jobs: int | None = None
    repeat: int = 1
    fresh: bool = False
    use_baseline: bool = True
    deadlines: Json = field(default_factory=dict)  # launch settings that override the adapter's
    out: Path = DEFAULT_OUT
    shard: tuple[int, int] | None = None  # which, from 1, of how many
    workers: list[str] = field(default_factory=list)  # --tx; they take this machine's place
    after: list[Scenario] = field(default_factory=list)  # each cell's server first serves these


Row = tuple[int, str]  # a subject before it is installed: a slot's target and tmux


class Slot(NamedTuple):
    """A cell before anything is installed, when its versions are not yet known."""

    target: int  # an index into the request's targets
    tmux: str
    protocol: str
    scenario: str
    repeat: int

    @property
    def row(self) -> Row:
        return self.target, self.tmux


@dataclass(frozen=True)
class Entrant:
    """A subject, with all that a worker needs to run it."""

    subject: Subject
    environment: Environment | None  # None if it could not be installed
    known: list[Json]  # the baseline's entries for this release
    arguments: list[str]  # the words of `conform run` that choose it

    @classmethod
    def from_json(cls, data: Json) -> "Entrant":
        if made := data["environment"]:
            parts = {"installed": Installed(**made["installed"]), "tools": Tools(**made["tools"])}
            made = Environment(**{**made, **parts})
        return cls(**{**data, "environment": made})


@dataclass(frozen=True)
class PlannedCell:
    key: CellKey
    subject: str
    repeat: int

    @property
    def id(self) -> str:
        return cell_id(self.key, self.repeat)


@dataclass(frozen=True)
class Plan:
    entrants: dict[str, Entrant]  # by subject id
    scenarios: dict[str, Json]
    cells: list[PlannedCell]
    fresh: bool
    after: list[str] = field(default_factory=list)  # ids in `scenarios`

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        entrants = {name: Entrant.from_json(each) for name, each in data["entrants"].items()}
        cells = [PlannedCell(**cell) for cell in data["cells"]]
        return cls(entrants, data["scenarios"], cells, data["fresh"], data["after"])


def revisions_for(
    scenario: Scenario, asked: list[str], default: str = DEFAULT_REVISION
) -> list[str]:
    possible: list[str] = scenario.data.get("revisions", REVISIONS)
    if asked:
        return [revision for revision in asked if revision in possible]
    if scenario.id.startswith("protocol/") or "revisions" in scenario.data:
        return list(possible)
    return [default]


def _usual_revision(target: Target) -> str:
    """A server that stops short of our default revision says so in its adapter."""
    return str(surface_for(target.port, target.version)["launch"].get("protocol", DEFAULT_REVISION))


def slots_of(request: Request) -> list[Slot]:
    slots = [
        Slot(target, tmux, protocol, scenario.id, repeat)
        for target in range(len(request.targets))
        for tmux in request.tmuxes
        for scenario in request.scenarios
        for protocol in revisions_for(
            scenario, request.protocols, _usual_revision(request.targets[target])
        )
        for repeat in range(1, request.repeat + 1)
    ]
    if not slots:
        raise UsageError("No chosen scenario runs on a chosen revision.", "Leave out --protocol.")
    return slots


def make_plan(
    request: Request, slots: list[Slot], isolation: str, progress: Progress
) -> tuple[Plan, dict[str, Target]]:
    """Install what the slots need, and plan their cells. Also gives each subject's target."""
    return assemble(request, slots, install(request, rows_of(slots), isolation, progress))


def rows_of(slots: list[Slot]) -> list[Row]:
    return list(dict.fromkeys(slot.row for slot in slots))


def install(
    request: Request, rows: list[Row], isolation: str, progress: Progress
) -> dict[Row, Entrant]:
    """Ports install side by side."""
    wanted: dict[int, list[str]] = {}
    for index, tmux in rows:
        wanted.setdefault(index, []).append(tmux)
    futures = {
        index: _in_background(request, request.targets[index], tmuxes, isolation, progress)
        for index, tmuxes in wanted.items()
    }
    return {
        (index, tmux): entrant
        for index, future in futures.items()
        for tmux, entrant in zip(wanted[index], future.result(), strict=True)
    }


def cell_for(slot: Slot, subject: Subject) -> PlannedCell:
    key = CellKey(
        port=subject["port"],
        version=subject["version"],
        tmux=subject["tmux"],
        protocol=slot.protocol,
        scenario=slot.scenario,
    )
    return PlannedCell(key, subject["id"], slot.repeat)


def assemble(
    request: Request, slots: list[Slot], ready: dict[Row, Entrant]
) -> tuple[Plan, dict[str, Target]]:
    planned = (cell_for(slot, ready[slot.row].subject) for slot in slots)
    cells = {cell.id: cell for cell in planned}  # two spellings of one subject give one cell
    targets: dict[str, Target] = {}
    for (index, _), entrant in ready.items():
        target, name = request.targets[index], entrant.subject["id"]
        if targets.setdefault(name, target).port.folder != target.port.folder:
            raise UsageError(f"Two of the ports are both {name}.", "Give one another `name`.")
    entrants = {entrant.subject["id"]: entrant for entrant in ready.values()}
    scenarios = {each.id: each.data for each in (*request.after, *request.scenarios)}
    after = [scenario.id for scenario in request.after]
    return Plan(entrants, scenarios, list(cells.values()), request.fresh, after), targets


def _in_background(
    request: Request, target: Target, tmuxes: list[str], isolation: str, progress: Progress
) -> Future[list[Entrant]]:
    """A daemon thread, unlike a pool's, does not keep Ctrl-C waiting for a long build."""
    known = load_baseline(target.port) if request.use_baseline else []
    surface_for(target.port, target.version)  # refuse a release with no surface before installing
    future: Future[list[Entrant]] = Future()

    def work() -> None:
        try:
            entrants: list[Entrant] = []
            for tmux in tmuxes:
                entrants.append(_prepare(request, target, tmux, isolation, known, progress))
            future.set_result(entrants)
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future


def _prepare(
    request: Request,
    target: Target,
    tmux: str,
    isolation: str,
    known: list[Json],
    progress: Progress,
) -> Entrant:
    port = target.port
    arguments = row_arguments(target, tmux, isolation)
    try:
        environment = backend_named(isolation).prepare(target, tmux, progress)
    except ConformError as error:
        if error.exit_status == UsageError.exit_status:
            raise
        local = target.source or target.server
        subject = describe(
            target, target.version or ("local" if local else port.version), tmux, isolation
        )
        return Entrant({**subject, "error": str(error)}, None, [], arguments)
    installed, tools = environment.installed, environment.tools
    surface = surface_of_installed(port, target.version or installed.version)
    subject = describe(target, installed.version, tools.tmux_version, isolation)
    subject |= {
        "origin": installed.origin,
        "source": installed.source,
        "commit": installed.commit,
        "dirty": installed.dirty,
        "toolchain": installed.toolchain,
        "dependencies": installed.dependencies,
        "notes": [*installed.notes, *tools.notes],
        "surface": {**surface, "launch": {**surface["launch"], **request.deadlines}},
    }
    applying = for_release(known, port, target.version or installed.version)
    return Entrant(subject, environment, applying, arguments)


def describe(target: Target, version: str, tmux: str, isolation: str) -> Subject:
    port = target.port
    return Subject(
        id=subject_id(port.name, version, tmux),
        port=port.name,
        language=port.language,
        repository=port.repository,
        is_port=port.is_port,
        version=version,
        tmux=tmux,
        isolation=isolation,
    )


def arguments_for(target: Target) -> list[str]:
    port = target.port
    bundled = port.folder in (PORTS / port.name, OWN_SERVERS.get(port.name))
    name = port.name if bundled else str(port.folder)
    words = [f"{name}@{target.version}" if target.version else name]
    if target.source:
        words += ["--from", str(target.source)]
    if target.server:
        words += ["--server", shlex.join(target.server)]
    return words + [word for mount in target.mounts for word in ("--mount", str(mount))]


def row_arguments(target: Target, tmux: str, isolation: str) -> list[str]:
    return [*arguments_for(target), "--tmux", tmux, "--isolation", isolation]


def needs_built_server(port: Port) -> bool:
    """Whether it can run only with --server."""
    return port.install["ecosystem"] == "server" and "command" not in port.install


def rerun_command(
    request: Request, entrant: Entrant, key: CellKey, after: Iterable[str] = ()
) -> list[str]:
    """`after` are the scenarios that the server has to serve first."""

    def spelt(name: str) -> str:
        scenario = next(each for each in (*request.scenarios, *request.after) if each.id == name)
        return scenario.id if scenario.path.is_relative_to(SCENARIOS) else scenario.file_and_case

    words = ["conform", "run", *entrant.arguments]
    for name in after:
        words += ["--after", spelt(name)]
    words += ["--scenario", spelt(key["scenario"]), "--protocol", key["protocol"]]
    for setting, seconds in request.deadlines.items():
        words += [f"--{setting.replace('_seconds', '-timeout')}", f"{seconds:g}"]
    return words if request.use_baseline else [*words, "--no-baseline"]
