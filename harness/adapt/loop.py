"""The bounded loop: draft, validate, repair, and deliver the best valid draft."""

import contextlib
import itertools
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from harness.adapt import folders
from harness.adapt.conversation import require_agent
from harness.adapt.document import install_table, new_manifest
from harness.adapt.drafter import Draft, draft
from harness.adapt.edits import revise_surface, set_install, set_keys, surface_file
from harness.adapt.repair import Repairs
from harness.adapt.rounds import AGENT_SECONDS, ATTEMPTS, improve
from harness.adapt.summary import AdaptSummary
from harness.adapt.validate import ServerToAdapt, Validation, validate
from harness.adapters.ports import find_port, load_port, port_names
from harness.adapters.support import fields_of
from harness.install.server import describe
from harness.model.ports import DEFAULT_TMUX, Port
from harness.model.stored import to_json
from harness.model.tmux import ENTITIES
from harness.sandbox.choose import backend_named
from harness.support.errors import InvalidFile, UsageError, did_you_mean
from harness.support.files import Json, read_toml, write_atomic
from harness.support.progress import Progress

DRAFTER_SECONDS = 600


@dataclass(frozen=True)
class AdaptJob:
    server: ServerToAdapt
    out: Path
    previous: Path | None = None
    without: tuple[str, ...] = ()
    agent: tuple[str, ...] | None = None
    attempts: int | None = None
    seconds: int | None = None


@dataclass
class Candidate:
    folder: Path
    validation: Validation

    @property
    def is_valid(self) -> bool:
        return not self.validation.errors

    @property
    def is_clean(self) -> bool:
        return self.validation.status == "clean"

    @property
    def merit(self) -> tuple[bool, int, int, int]:
        validation = self.validation
        return (
            self.is_valid,
            -len(validation.failures),
            len(validation.mapped),
            -len(validation.undecided),
        )


def adapt(job: AdaptJob, progress: Progress) -> AdaptSummary:
    agent = job.agent and require_agent(job.agent)
    hinting = _ports_for_hints(job.without)
    source = folders.starting_point(job.previous, job.out)
    port = Port("draft", job.out, "", "", "local", {"ecosystem": "server"}, ())
    if source:
        port = load_port(source)
    backend = backend_named(job.server.isolation)
    environment = backend.prepare(job.server.target(port), DEFAULT_TMUX, progress)
    known = [to_json(surface) for name in hinting for surface in reversed(find_port(name).surfaces)]
    deadline = time.monotonic() + (job.seconds or DRAFTER_SECONDS)
    made = draft(environment, known, port.surfaces[-1] if source else None, deadline, progress)
    install = install_table(environment.installed.command, job.server.mounts)
    with tempfile.TemporaryDirectory(prefix="conform-adapt-") as scratch:
        loop = _Loop(job, Path(scratch), progress)
        best = first = loop.draft(made, port if source else None, install)
        remarks: list[str] = []
        if agent and best.validation.status != "clean":
            deadline = deadline if job.seconds else time.monotonic() + AGENT_SECONDS
            best = loop.repair(best, made, agent, deadline, remarks)
        validation = best.validation
        remarks += made.remarks(validation.surface if validation.mapped else None)
        if validation.errors or validation.run is None:
            errors = [made.trouble] if made.trouble and best is first else validation.errors
            return AdaptSummary(
                replace(validation, run=None, errors=errors), None, loop.attempts, remarks
            )
        preview = folders.deliver(best.folder, validation.run, job.out, progress)
        return AdaptSummary(replace(validation, run=preview), job.out, loop.attempts, remarks)


def _ports_for_hints(without: tuple[str, ...]) -> list[str]:
    names = [*port_names(), "reference"]
    for name in set(without) - {*names, "all"}:
        raise UsageError(f"--without {name}: no such port.", did_you_mean(name, [*names, "all"]))
    return [] if "all" in without else [name for name in names if name not in without]


class _Loop:
    def __init__(self, job: AdaptJob, scratch: Path, progress: Progress) -> None:
        self.job = job
        self.progress = progress
        self.attempts = 0
        self._scratch = scratch
        self._numbers = itertools.count(1)

    def _new_folder(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def _validated(self, folder: Path) -> Candidate:
        return Candidate(
            folder, validate(folder, self.job.server, self._new_folder(), self.job.out)
        )

    def draft(self, made: Draft, previous: Port | None, install: Json) -> Candidate:
        """The drafter's only repair is to take back what validation blames, and to say so."""
        for attempt in range(1, (self.job.attempts or ATTEMPTS) + 1):
            self.attempts, folder = attempt, self._new_folder()
            if previous:
                folders.copy_adapter(previous.folder, folder)
                revise_surface(folder, made)
                if not _still_installs(previous, self.job.out, install):
                    set_install(folder, install)
            else:
                write_atomic(folder / "port.toml", new_manifest(self.job.out, install, made))
            self.progress(f"Validating attempt {attempt}.")
            candidate = self._validated(folder)
            if not _take_back(made, candidate.validation):
                break
        return candidate

    def repair(
        self,
        first: Candidate,
        made: Draft,
        agent: tuple[str, ...],
        deadline: float,
        remarks: list[str],
    ) -> Candidate:
        file = surface_file(first.folder).relative_to(first.folder)
        manifest = read_toml(first.folder / "port.toml")
        what_is_run = {key: manifest.get(key) for key in ("install", *folders.PATH_KEYS)}

        def ask(latest: Candidate) -> str:
            validation = latest.validation
            problems = [*validation.errors, *validation.failures]
            if latest is first:
                problems += made.remarks()
            elif validation.surface:
                problems += [
                    f"{n} is neither mapped nor declared a gap." for n in validation.undecided
                ]
            return repairs.ask(latest.folder, problems, deadline)

        def validated(text: str) -> Candidate:
            folder = self._new_folder()
            folders.copy_adapter(first.folder, folder)
            write_atomic(folder / file, text)
            with contextlib.suppress(InvalidFile):  # which validation reports
                read_toml(folder / "port.toml")
                set_keys(folder, what_is_run)  # an agent has no say in that
            revised = self._validated(folder)
            revised.validation.errors += _hidden_faults(first, revised, made)
            return revised

        with Repairs(agent, self._new_folder(), file, made.tools) as repairs:
            rounds = improve(first, ask, validated, self.progress, self.job.attempts or ATTEMPTS)
        self.attempts = rounds.attempts
        if rounds.trouble:
            remarks.append(rounds.trouble)
        if rounds.latest is not rounds.best:
            set_aside = [*rounds.latest.validation.errors, *rounds.latest.validation.failures][:3]
            remarks += [f"The agent's last draft was set aside: {each}" for each in set_aside]
        return rounds.best


def _still_installs(previous: Port, out: Path, install: Json) -> bool:
    """Whether the previous manifest names a package, or this very command."""
    old, in_place = previous.install, previous.folder == out
    if old["ecosystem"] != "server":
        return in_place or old["ecosystem"] != "bundled"
    if not in_place or "command" not in old:
        return False
    try:
        command = describe(old["command"], None, out).command
    except UsageError:
        return False
    mounts = {str((out / each).resolve()) for each in old.get("mounts", ())}
    return bool(command == install["command"]) and mounts >= set(install.get("mounts", ()))


def _take_back(made: Draft, validation: Validation) -> bool:
    blamed = [
        (name, field) for name, field in dict.fromkeys(validation.blamed) if name in made.mapped
    ]
    for name, field in blamed:
        mapping = made.mapped.get(name, {})
        if field in mapping.get("result", {}) and field not in ENTITIES:
            kept = {key: each for key, each in mapping["result"].items() if key != field}
            made.mapped[name] = {**mapping, "result": kept}
            made.notes.setdefault(name, []).append(f"leaves out {field}, which some replies lack")
        elif made.mapped.pop(name, None):
            cause = next((each for each in validation.errors if name in each), validation.errors[0])
            made.left_out[name] = cause.rstrip(".")
    return bool(blamed)


def _hidden_faults(first: Candidate, revised: Candidate, made: Draft) -> list[str]:
    """An agent may not quiet a failure by reading less."""
    old, new = first.validation.surface, revised.validation.surface
    if old is None or new is None:
        return []
    if first.validation.errors or not (first.validation.failures or any(made.notes.values())):
        return []
    problems = []
    for name, mapping in old.operations.items():
        if name not in new.operations:
            problems.append(f"{name} is no longer mapped, which could hide a fault of the server.")
        elif lost := sorted(fields_of(mapping) - fields_of(new.operations[name])):
            problems.append(f"{name} no longer reads {', '.join(lost)}, which could hide a fault.")
    return problems
