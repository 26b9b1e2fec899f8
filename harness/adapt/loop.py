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
from harness.adapt.draft import Draft
from harness.adapt.drafter import make_draft
from harness.adapt.edits import revise_surface, set_install, set_keys, surface_file
from harness.adapt.mappings import results_of, without_keys
from harness.adapt.repair import Repairs
from harness.adapt.rounds import AGENT_SECONDS, ATTEMPTS, improve
from harness.adapt.summary import AdaptSummary
from harness.adapt.validate import ServerToAdapt, Validation, validate
from harness.adapters.ports import find_port, load_port, port_names
from harness.adapters.support import fields_of
from harness.install.server import describe
from harness.model.adapter import Surface
from harness.model.ports import DEFAULT_TMUX, Port
from harness.model.tmux import ENTITIES
from harness.sandbox.choose import backend_named
from harness.support.errors import InvalidFile, UsageError, did_you_mean
from harness.support.files import Json, read_toml, write_atomic
from harness.support.progress import Progress

DRAFTER_SECONDS = 600


@dataclass(frozen=True)
class AdaptJob:
    """The options of `conform adapt`. None stands for an option that was not given."""

    server: ServerToAdapt
    out: Path
    previous: Path | None = None
    without: tuple[str, ...] = ()
    agent: tuple[str, ...] | None = None
    attempts: int | None = None
    seconds: int | None = None


@dataclass(frozen=True)
class _Candidate:
    """An adapter in a temporary folder, with what validating it found."""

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
    """Draft an adapter, let any agent repair it, and write it to `job.out` if it is valid."""
    # Wrong options are refused before anything is installed or started.
    agent = job.agent and require_agent(job.agent)
    ports_for_hints = _ports_for_hints(job.without)
    source = folders.starting_point(job.previous, job.out)
    previous = load_port(source) if source else None

    target = job.server.target(previous or _empty_port(job.out))
    environment = backend_named(job.server.isolation).prepare(target, DEFAULT_TMUX, progress)
    known: list[Surface] = []
    for name in ports_for_hints:
        known += reversed(find_port(name).surfaces)  # the newest is the likeliest to fit
    deadline = time.monotonic() + (job.seconds or DRAFTER_SECONDS)
    previous_surface = previous.surfaces[-1] if previous else None
    draft = make_draft(environment, known, previous_surface, deadline, progress)
    install = install_table(environment.installed.command, job.server.mounts)

    with tempfile.TemporaryDirectory(prefix="conform-adapt-") as scratch:
        loop = _Loop(job, draft, Path(scratch), progress)
        drafted = loop.write_draft(previous, install)
        best = drafted
        if agent and not drafted.is_clean:
            if not job.seconds:  # --seconds is for the drafter and the agent together
                deadline = time.monotonic() + AGENT_SECONDS
            best = loop.repair(drafted, agent, deadline)

        validation = best.validation
        remarks = loop.remarks + draft.remarks(validation.surface if validation.mapped else None)
        if validation.errors or validation.run is None:
            if draft.trouble and best is drafted:  # its errors only follow from that trouble
                validation = replace(validation, errors=[draft.trouble])
            return AdaptSummary(replace(validation, run=None), None, loop.attempts, remarks)
        preview = folders.deliver(best.folder, validation.run, job.out, progress)
        return AdaptSummary(replace(validation, run=preview), job.out, loop.attempts, remarks)


def _empty_port(folder: Path) -> Port:
    """A port with no surface, since a sandbox can be prepared only for a port."""
    return Port(
        name="draft",
        folder=folder,
        language="",
        repository="",
        version="local",
        install={"ecosystem": "server"},
        surfaces=(),
    )


def _ports_for_hints(without: tuple[str, ...]) -> list[str]:
    names = [*port_names(), "reference"]
    choices = [*names, "all"]
    for name in without:
        if name not in choices:
            raise UsageError(f"--without {name}: no such port.", did_you_mean(name, choices))
    if "all" in without:
        return []
    return [name for name in names if name not in without]


class _Loop:
    """Writes and validates one candidate after another, each in a new folder in `scratch`."""

    def __init__(self, job: AdaptJob, draft: Draft, scratch: Path, progress: Progress) -> None:
        self.attempts = 0
        self.remarks: list[str] = []  # about the agent
        self._job = job
        self._draft = draft
        self._scratch = scratch
        self._progress = progress
        self._most_attempts = job.attempts or ATTEMPTS
        self._numbers = itertools.count(1)

    def _new_folder(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def _validated(self, folder: Path) -> _Candidate:
        validation = validate(folder, self._job.server, self._new_folder(), is_draft=True)
        return _Candidate(folder, validation)

    def write_draft(self, previous: Port | None, install: Json) -> _Candidate:
        """The draft as an adapter. What validation blames is taken out, and it is tried again."""
        out = self._job.out
        for attempt in range(1, self._most_attempts + 1):
            self.attempts = attempt
            folder = self._new_folder()
            if previous:
                folders.copy_adapter(previous.folder, folder)
                revise_surface(folder, self._draft)
                if not _can_keep_install(previous, out, install):
                    set_install(folder, install)
            else:
                write_atomic(folder / "port.toml", new_manifest(out, install, self._draft))
            self._progress(f"Validating attempt {attempt}.")
            candidate = self._validated(folder)
            if not _remove_what_is_blamed(self._draft, candidate.validation):
                break
        return candidate

    def repair(self, first: _Candidate, agent: tuple[str, ...], deadline: float) -> _Candidate:
        """The best of `first` and the agent's revisions of it."""
        file = surface_file(first.folder).relative_to(first.folder)
        manifest = read_toml(first.folder / "port.toml")
        # These keys say what is run, and an agent has no say in that.
        protected = {key: manifest.get(key) for key in ("install", *folders.PATH_KEYS)}

        def ask(latest: _Candidate) -> str:
            problems = latest.validation.problems
            if latest is first:
                problems += self._draft.remarks()
            elif latest.validation.surface:
                for name in latest.validation.undecided:
                    problems.append(f"{name} is neither mapped nor declared a gap.")
            return repairs.ask(latest.folder, problems, deadline)

        def validated(text: str) -> _Candidate:
            folder = self._new_folder()
            folders.copy_adapter(first.folder, folder)
            write_atomic(folder / file, text)
            with contextlib.suppress(InvalidFile):  # validation reports a file that is not TOML
                read_toml(folder / "port.toml")
                set_keys(folder, protected)
            revised = self._validated(folder)
            revised.validation.errors += _errors_for_reading_less(
                first.validation, revised.validation, self._draft
            )
            return revised

        with Repairs(agent, self._new_folder(), file, self._draft.tools) as repairs:
            rounds = improve(first, ask, validated, self._progress, self._most_attempts)
        self.attempts = rounds.attempts
        if rounds.trouble:
            self.remarks.append(rounds.trouble)
        if rounds.latest is not rounds.best:
            for problem in rounds.latest.validation.problems[:3]:
                self.remarks.append(f"The agent's last draft was set aside: {problem}")
        return rounds.best


def _can_keep_install(previous: Port, out: Path, install: Json) -> bool:
    """Whether the previous [install] names a package, or the very command of `install`."""
    old = previous.install
    is_in_place = previous.folder == out
    if old["ecosystem"] not in ("server", "bundled"):
        return True
    # The other two kinds may name files that are found from the adapter's folder.
    if not is_in_place:
        return False
    if old["ecosystem"] == "bundled":
        return True
    if "command" not in old:
        return False
    try:
        command = describe(old["command"], None, out).command
    except UsageError:
        return False
    mounts = {str((out / mount).resolve()) for mount in old.get("mounts", ())}
    return bool(command == install["command"]) and mounts >= set(install.get("mounts", ()))


def _remove_what_is_blamed(draft: Draft, validation: Validation) -> bool:
    """Take each blamed field or operation out of the draft, and say whether there was any."""
    has_changed = False
    for blame in dict.fromkeys(validation.blamed):
        name = blame.operation
        if name not in draft.mapped:
            continue
        has_changed = True
        selectors = results_of(draft.mapped[name])
        # A mapping is of no use without its ids, but it can do without any other field.
        if blame.field in selectors and blame.field not in ENTITIES:
            kept = without_keys(selectors, blame.field)
            draft.mapped[name] = {**draft.mapped[name], "result": kept}
            note = f"leaves out {blame.field}, which some replies lack"
            draft.notes.setdefault(name, []).append(note)
        else:
            del draft.mapped[name]
            causes = [error for error in validation.errors if name in error] or validation.errors
            draft.left_out[name] = causes[0].rstrip(".")
    return has_changed


def _errors_for_reading_less(first: Validation, revised: Validation, draft: Draft) -> list[str]:
    """Errors for each way in which an agent's revision could quiet a failure by reading less."""
    if first.surface is None or revised.surface is None:
        return []
    has_signs_of_a_fault = first.failures or any(draft.notes.values())
    if first.errors or not has_signs_of_a_fault:
        return []
    errors = []
    for name, mapping in first.surface.operations.items():
        revised_mapping = revised.surface.operations.get(name)
        if revised_mapping is None:
            errors.append(f"{name} is no longer mapped, which could hide a fault of the server.")
        elif lost := sorted(fields_of(mapping) - fields_of(revised_mapping)):
            errors.append(f"{name} no longer reads {', '.join(lost)}, which could hide a fault.")
    return errors
