"""What is to be run: subjects, made ready, by scenarios by revisions."""

import functools
import shlex
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.adapters.ports import is_bundled as is_bundled
from harness.adapters.ports import surface_for, surface_of_installed
from harness.baseline.layers import Baseline, can_be_written, is_triaged
from harness.contract.scenarios import Scenario
from harness.install.releases import resolve
from harness.install.tools import tmux_versions
from harness.model.adapter import Surface
from harness.model.ports import DEFAULT_TMUX, NEWEST_TMUX, Port, Target
from harness.model.recording import DEFAULT_REVISION, REVISIONS, CellKey
from harness.model.results import Harm, cell_id, subject_id
from harness.model.scenario import (
    ScenarioData,
    ScenarioSettings,
    scenario_from_json,
    scenario_to_json,
)
from harness.model.stored import from_json, to_json
from harness.model.subject import Choosing, Subject
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named
from harness.sandbox.session import require_working_tmux
from harness.support import secrets
from harness.support.background import in_background
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.files import Json
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import Progress
from harness.support.versions import release_order, tmux_order

# A subject that could not be installed has one cell of this name, in place of all its others.
INSTALL_SCENARIO = "install"
INSTALL_TITLE = "The server is installed and run"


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
    advisory: bool = False  # failures of a release that has no baseline do not fail the run
    fail_fast: bool = False
    fail_on: Harm | None = None
    faults: tuple[str, ...] = ()  # --fault: the run says how much of each is mended
    is_retry: bool = False  # --last-failed
    # The cells that were chosen, each a port's name, a revision and a scenario. None for all.
    only: frozenset[tuple[str, str, str]] | None = None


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
class PreparedSubject:
    """A subject, with all that a worker needs to run it."""

    subject: Subject
    environment: Environment | None  # None if it could not be installed
    baseline: Baseline = field(default_factory=Baseline)  # it names faults even if switched off

    @property
    def surface(self) -> Surface:
        assert self.subject.surface, "a subject that was not installed is never played"
        return self.subject.surface

    @property
    def excusing(self) -> Baseline:
        return Baseline() if self.subject.no_baseline else self.baseline

    @property
    def arguments(self) -> list[str]:
        """The words of `conform run` that choose it."""
        chosen = self.subject.chosen_by
        assert chosen, "every subject of a live run says how it was chosen"
        words = [chosen.target]
        if chosen.source:
            words += ["--from", chosen.source]
        for library in chosen.libraries:
            words += ["--with", library]
        if self.subject.baseline:
            words += ["--baseline", self.subject.baseline]
        if chosen.server:
            words += ["--server", chosen.server]
        for mount in chosen.mounts:
            words += ["--mount", mount]
        return [*words, "--tmux", chosen.tmux, "--isolation", self.subject.isolation]

    def to_json(self) -> Json:
        return {
            "subject": to_json(self.subject),
            "environment": to_json(self.environment),
            "baseline": self.baseline.stored(),
        }

    @classmethod
    def from_json(cls, data: Json) -> "PreparedSubject":
        environment = None
        if data["environment"]:
            environment = from_json(data["environment"], Environment)
        subject = from_json(data["subject"], Subject)
        return cls(subject, environment, Baseline.from_stored(data["baseline"]))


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
    prepared_subjects: dict[str, PreparedSubject]  # by subject id
    scenarios: dict[str, ScenarioData]
    cells: list[PlannedCell]
    fresh: bool
    after: list[str] = field(default_factory=list)  # ids in `scenarios`

    def to_json(self) -> Json:
        subjects = {name: each.to_json() for name, each in self.prepared_subjects.items()}
        return {
            "prepared_subjects": subjects,
            "scenarios": {name: scenario_to_json(each) for name, each in self.scenarios.items()},
            "cells": to_json(self.cells),
            "fresh": self.fresh,
            "after": self.after,
        }

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        prepared_subjects = {
            name: PreparedSubject.from_json(each)
            for name, each in data["prepared_subjects"].items()
        }
        scenarios = {name: scenario_from_json(each) for name, each in data["scenarios"].items()}
        cells = from_json(data["cells"], list[PlannedCell])
        return cls(prepared_subjects, scenarios, cells, data["fresh"], data["after"])


def revisions_for(
    scenario: Scenario, asked: list[str], default: str = DEFAULT_REVISION
) -> list[str]:
    possible = scenario.data.settings.revisions or list(REVISIONS)
    if asked:
        return [revision for revision in asked if revision in possible]
    return scenario.revisions or [default]


def _usual_revision(target: Target) -> str:
    """A server that stops short of our default revision says so in its adapter."""
    return str(surface_for(target.port, target.version).launch.protocol or DEFAULT_REVISION)


def slots_of(request: Request) -> list[Slot]:
    slots = [
        Slot(target, tmux, protocol, scenario.id, repeat)
        for target in range(len(request.targets))
        for tmux in request.tmuxes
        for scenario in request.scenarios
        if _is_for(scenario, request.targets[target].port, request)
        for protocol in revisions_for(
            scenario, request.protocols, _usual_revision(request.targets[target])
        )
        for repeat in range(1, request.repeat + 1)
    ]
    if request.only is not None:
        names = [target.port.name for target in request.targets]
        slots = [s for s in slots if (names[s.target], s.protocol, s.scenario) in request.only]
    if not slots:
        raise UsageError("No chosen scenario runs on a chosen revision.", "Leave out --protocol.")
    return slots


def _is_for(scenario: Scenario, port: Port, request: Request) -> bool:
    """One in an adapter's own folder may call tools that no other port has."""
    folders = [target.port.scenarios for target in request.targets]
    owners = [folder for folder in folders if folder and scenario.path.is_relative_to(folder)]
    return not owners or port.scenarios in owners


def make_plan(
    request: Request, slots: list[Slot], isolation: str, progress: Progress
) -> tuple[Plan, dict[str, Target]]:
    """Install what the slots need, and plan their cells. Also gives each subject's target."""
    return assemble(request, slots, install(request, rows_of(slots), isolation, progress))


def rows_of(slots: list[Slot]) -> list[Row]:
    return list(dict.fromkeys(slot.row for slot in slots))


def install(
    request: Request, rows: list[Row], isolation: str, progress: Progress
) -> dict[Row, PreparedSubject]:
    ready: dict[Row, PreparedSubject] = {}
    for future in start_installs(request, rows, isolation, progress):
        ready |= future.result()
    return ready


def start_installs(
    request: Request, rows: list[Row], isolation: str, progress: Progress
) -> list[Future[dict[Row, PreparedSubject]]]:
    """One for each target. They go on side by side."""
    wanted: dict[int, list[str]] = {}
    for index, tmux in rows:
        wanted.setdefault(index, []).append(tmux)
    for index in wanted:
        check_files(request, request.targets[index])
    return [
        in_background(functools.partial(_prepare_all, request, index, tmuxes, isolation, progress))
        for index, tmuxes in wanted.items()
    ]


def check_files(request: Request, target: Target) -> None:
    """Refuse a bad baseline, or a release with no surface, before anything is installed."""
    if request.use_baseline:
        Baseline.of(target.port, target.port.version)
    surface_for(target.port, target.version)


def cell_key(subject: Subject, protocol: str, scenario: str) -> CellKey:
    return CellKey(
        port=subject.port,
        version=subject.version,
        tmux=subject.tmux,
        protocol=protocol,
        scenario=scenario,
    )


def install_cell(subject: Subject) -> PlannedCell:
    return PlannedCell(cell_key(subject, DEFAULT_REVISION, INSTALL_SCENARIO), subject.id, 1)


def cell_for(slot: Slot, subject: Subject) -> PlannedCell:
    if subject.error:
        return install_cell(subject)
    return PlannedCell(cell_key(subject, slot.protocol, slot.scenario), subject.id, slot.repeat)


def assemble(
    request: Request, slots: list[Slot], ready: dict[Row, PreparedSubject]
) -> tuple[Plan, dict[str, Target]]:
    planned = (cell_for(slot, ready[slot.row].subject) for slot in slots)
    cells = {cell.id: cell for cell in planned}  # two spellings of one subject give one cell
    targets: dict[str, Target] = {}
    for (index, _), prepared in ready.items():
        target, name = request.targets[index], prepared.subject.id
        if targets.setdefault(name, target).port.folder != target.port.folder:
            raise UsageError(f"Two of the ports are both {name}.", "Give one another `name`.")
    prepared_subjects = {prepared.subject.id: prepared for prepared in ready.values()}
    scenarios = {each.id: each.data for each in (*request.after, *request.scenarios)}
    scenarios[INSTALL_SCENARIO] = ScenarioData(ScenarioSettings(title=INSTALL_TITLE), steps=[])
    after = [scenario.id for scenario in request.after]
    return Plan(prepared_subjects, scenarios, list(cells.values()), request.fresh, after), targets


def _prepare_all(
    request: Request, index: int, tmuxes: list[str], isolation: str, progress: Progress
) -> dict[Row, PreparedSubject]:
    target = request.targets[index]
    try:
        target = resolve(target, progress)  # once, so that every tmux gets the same release
    except ConformError as error:
        if error.exit_status == UsageError.exit_status:
            raise
        return {(index, t): not_installed(target, t, isolation, str(error)) for t in tmuxes}
    return {(index, t): _prepare(request, target, t, isolation, progress) for t in tmuxes}


def not_installed(target: Target, tmux: str, isolation: str, why: str) -> PreparedSubject:
    local = target.source or target.server
    version = target.version or ("local" if local else target.port.version)
    subject = describe(target, version, tmux, isolation)
    subject = structs.replace(subject, chosen_by=choosing_of(target, tmux), error=secrets.hide(why))
    return PreparedSubject(subject, None)


def _prepare(
    request: Request, target: Target, tmux: str, isolation: str, progress: Progress
) -> PreparedSubject:
    try:
        environment = backend_named(isolation).prepare(target, tmux, progress)
        if tmux not in tmux_versions():  # the user's own
            require_working_tmux(environment)
    except ConformError as error:
        if error.exit_status == UsageError.exit_status:
            raise
        return not_installed(target, tmux, isolation, str(error))
    installed, tools = environment.installed, environment.tools
    surface = surface_of_installed(target.port, _release_of(target, installed.version))
    subject = describe(target, installed.version, tools.tmux_version, isolation)
    launch = structs.replace(surface.launch, **request.deadlines)
    subject = structs.replace(
        subject,
        chosen_by=choosing_of(target, tmux),
        origin=installed.origin,
        source=installed.source,
        commit=installed.commit,
        dirty=installed.dirty,
        libraries=installed.libraries,
        toolchain=installed.toolchain,
        dependencies=installed.dependencies,
        notes=[*installed.notes, *tools.notes],
        surface=structs.replace(surface, launch=launch),
    )
    return with_baseline(request, target, PreparedSubject(subject, environment))


def _release_of(target: Target, installed: str) -> str:
    """The version that chooses the surface and the known failures."""
    return target.version if target.version and release_order(target.version) else installed


def _plays_only_polling(request: Request, port: Port, release: str, tmux: str) -> bool:
    """Earlier releases of the port poll on every tmux."""
    order, current = release_order(release), release_order(port.version)
    if not port.polls_below_tmux or NEWEST_TMUX in request.tmuxes:
        return False
    if order and current and order < current:
        return False
    return tmux_order(tmux) < tmux_order(port.polls_below_tmux)


def with_baseline(request: Request, target: Target, prepared: PreparedSubject) -> PreparedSubject:
    subject = prepared.subject
    port, release = target.port, _release_of(target, subject.version)
    is_local = target.is_local or subject.origin == "commit"
    notes = list(subject.notes)
    if request.use_baseline:
        baseline = Baseline.of(port, release, is_local)
        notes += baseline.notes
        if not is_triaged(port, release):
            subject = structs.replace(
                subject, accept_with=_command_to_accept(request, port, subject)
            )
    else:
        baseline = _for_names_only(port, release, is_local)
        subject = structs.replace(subject, no_baseline=True)
    if request.advisory and not is_triaged(port, release):
        subject = structs.replace(subject, untriaged=True)
    if subject.origin == "checkout" and not release_order(release) and port.version != release:
        notes.append(
            f"The checkout states no version, so it is taken for {port.version}. A shallow clone "
            "lacks the tag that would say: `git fetch --unshallow --tags` gets it."
        )
    if _plays_only_polling(request, port, release, subject.tmux):
        notes.append(
            f"Below tmux {port.polls_below_tmux} its waits poll, so this run misses their main "
            f"path. Add --tmux {NEWEST_TMUX} to judge that."
        )
    subject = structs.replace(subject, notes=list(dict.fromkeys(notes)))
    return replace(prepared, subject=subject, baseline=baseline)


def _for_names_only(port: Port, release: str, is_local: bool) -> Baseline:
    try:
        return Baseline.of(port, release, is_local)
    except InvalidFile:  # --no-baseline is a way past a broken file
        return Baseline()


def is_release(subject: Subject) -> bool:
    """Whether the server may be one that was published. A built one is taken at its word."""
    is_unreleased = subject.origin in ("checkout", "package", "commit")
    return not is_unreleased and not subject.libraries


def _command_to_accept(request: Request, port: Port, subject: Subject) -> list[str]:
    words = ["conform", "baseline"]
    if len(request.targets) > 1:
        words.append(port.name)
    if not can_be_written(port, is_release(subject)):
        words += ["--baseline", f"{port.name}-known.toml"]
    return words


def describe(target: Target, version: str, tmux: str, isolation: str) -> Subject:
    port = target.port
    return Subject(
        id=subject_id(port.name, version, tmux),
        port=port.name,
        language=port.language,
        repository=secrets.without_login(port.repository),
        is_port=port.is_port,
        version=version,
        tmux=tmux,
        isolation=isolation,
        adapter="" if is_bundled(port) else str(port.folder),
        baseline=str(port.baseline or ""),
    )


def choosing_of(target: Target, tmux: str) -> Choosing:
    port = target.port
    name = port.name if is_bundled(port) else str(port.folder)
    source = ""
    if target.source and (target.version or target.source != port.source):
        source = str(target.source)
    return Choosing(
        target=f"{name}@{target.version}" if target.version else name,
        tmux=tmux,
        source=source,
        libraries=[str(library) for library in target.libraries],
        server=shlex.join(target.server or ()),
        mounts=[str(mount) for mount in target.mounts],
    )


def needs_built_server(port: Port) -> bool:
    """Whether it can run only with --server."""
    return port.install["ecosystem"] == "server" and "command" not in port.install


def word_for_scenario(request: Request, name: str) -> str:
    """What picks that scenario on a command line."""
    for scenario in (*request.scenarios, *request.after):
        if scenario.id == name and not scenario.is_bundled:
            return scenario.file_and_case
    return name


def rerun_command(
    request: Request, prepared: PreparedSubject, key: CellKey, after: Iterable[str] = ()
) -> list[str]:
    """`after` are the scenarios that the server has to serve first."""
    words = ["conform", "run", *prepared.arguments]
    if key.scenario == INSTALL_SCENARIO:
        return words
    for name in after:
        words += ["--after", word_for_scenario(request, name)]
    words += ["--scenario", word_for_scenario(request, key.scenario)]
    words += ["--protocol", key.protocol]
    for setting, seconds in request.deadlines.items():
        words += [f"--{setting.replace('_seconds', '-timeout')}", f"{seconds:g}"]
    if not request.use_baseline:
        words.append("--no-baseline")
    return words
