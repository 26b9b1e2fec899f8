"""A whole exploration: install, explore on one or more servers, and write an ordinary run."""

import contextlib
import gzip
import hashlib
import json
import math
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import tomlkit
from msgspec.structs import replace

from harness.adapters.support import too_old
from harness.baseline.progress import Review
from harness.contract.worlds import worlds
from harness.explore.episode import SETTINGS, BrokenClause
from harness.explore.explorer import Budget
from harness.explore.explorer_job import run_explorers
from harness.explore.messages import EpisodeEnded, FailureFound, PackedEpisode
from harness.judge import whole_cell
from harness.model.recording import CellKey, pack, recording_from_json
from harness.model.results import Cell, cell_id
from harness.model.run import Exploration, Run
from harness.model.scenario import ServerStep
from harness.model.stored import to_json
from harness.model.subject import Subject
from harness.runs.file_names import CHECKSUMS
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.writer import RunDetails, RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.scheduling.installs import install
from harness.scheduling.plan import install_cell
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request, RequestedSubject
from harness.support.checksums import add_checksum
from harness.support.errors import ConformError
from harness.support.files import write_atomic
from harness.support.progress import Progress
from harness.support.toml_text import inline


def explore(
    request: Request, budget: Budget, progress: Progress, on_steps: Callable[[int, int], None]
) -> Run:
    """`on_steps` is told how many steps have been played, and how many failures found."""
    ports = [target.port.name for target in request.targets]
    with claimed(request.out, progress):
        require_room(request.out, ports)
        isolation, why = choose_isolation(request.isolation, request.targets, progress)
        progress(f"Isolation: {isolation} ({why}). Seed: {budget.seed}.")
        wanted = [RequestedSubject(0, tmux) for tmux in request.tmuxes]
        ready = install(request, wanted, isolation, progress)
        make_room(request.out, ports, [], progress)
        run = _ExplorationRun(request, budget, on_steps)
        interrupted = False
        try:
            for prepared in ready.values():
                run.explore(prepared)
        except KeyboardInterrupt:
            interrupted = True
        return run.finish([prepared.subject for prepared in ready.values()], interrupted)


class _ExplorationRun:
    """Writes what the explorers report as the cells of a run."""

    def __init__(
        self, request: Request, budget: Budget, on_steps: Callable[[int, int], None]
    ) -> None:
        self._writer = RunWriter(request.out)
        self._request = request
        self._budget = budget
        self._jobs = request.jobs or 1
        self._on_steps = on_steps
        self._steps = 0
        # What was never reached is listed too, with a count of 0.
        self._operations: Counter[str] = Counter()
        self._worlds = Counter(dict.fromkeys(worlds(), 0))

    def explore(self, prepared: PreparedSubject) -> None:
        subject = prepared.subject
        if reason := subject.error or too_old(prepared.surface.minimum_tmux, subject.tmux):
            self._add_error(prepared, reason)
            return
        self._operations.update(dict.fromkeys(prepared.surface.operations, 0))
        best_forms: dict[BrokenClause, FailureFound] = {}

        def take(message: EpisodeEnded | FailureFound) -> None:
            with _ctrl_c_put_off():
                if isinstance(message, EpisodeEnded):
                    self._add_episode(prepared, message)
                else:
                    best = best_forms.get(message.broken, message)
                    best_forms[message.broken] = min(message, best, key=_rank)
                self._on_steps(self._steps, len(best_forms))

        try:
            run_explorers(prepared, self._budget, self._jobs, take)
        except ConformError as error:
            self._add_error(prepared, str(error))
        finally:  # after Ctrl-C too
            for failure in best_forms.values():
                self._add_failure(prepared, failure)

    def finish(self, subjects: list[Subject], interrupted: bool) -> Run:
        summary = Exploration(
            seed=self._budget.seed,
            steps=self._steps,
            operations=dict(self._operations),
            worlds=dict(self._worlds),
        )
        # By length first, so that episode 10 comes after episode 9.
        order = sorted(self._writer.cells, key=lambda id: (len(id), id))
        details = RunDetails(exploration=summary)
        return self._writer.finish(subjects, order, Review(), interrupted, details)

    def _add_episode(self, prepared: PreparedSubject, ended: EpisodeEnded) -> None:
        self._steps += ended.steps
        self._operations.update(ended.operations)
        self._worlds.update(ended.worlds)
        episode = ended.passed
        if episode and episode.results:  # it has none if it ended before any call
            cell = self._cell_of_episode(prepared, episode.key)
            self._writer.add(cell, episode.results, episode.recording, episode.stderr)

    def _cell_of_episode(self, prepared: PreparedSubject, key: CellKey) -> Cell:
        """An episode can be played again only as part of the same exploration."""
        words = ["conform", "explore", *prepared.arguments, "--seed", str(self._budget.seed)]
        if self._budget.steps != math.inf:
            words += ["--steps", str(self._budget.steps)]
        if self._budget.seconds != math.inf:
            words += ["--minutes", f"{self._budget.seconds / 60:g}"]
        words += ["--jobs", str(self._jobs)]
        return replace(new_cell(key, 1, SETTINGS, words), rerun_by="explore")

    def _add_failure(self, prepared: PreparedSubject, failure: FailureFound) -> None:
        """Write the failure as a scenario, and add its episode as the cell of that scenario."""
        episode = failure.episode
        path = self._write_scenario(failure)
        key = replace(episode.key, scenario=f"explore/{path.stem}")
        recording = recording_from_json(json.loads(gzip.decompress(episode.recording)))
        recording.cell = key
        results = []
        for result in episode.results:
            results.append(replace(result, scenario=key.scenario, cell=cell_id(key)))
        rerun = ["conform", "run", *prepared.arguments, "--scenario", str(path)]
        if not self._request.use_baseline:
            rerun.append("--no-baseline")
        cell = new_cell(key, 1, SETTINGS, rerun)
        cell = replace(cell, scenario_file=str(path), intermittent=not failure.came_back)
        self._writer.add(cell, results, pack(recording), episode.stderr)

    def _write_scenario(self, failure: FailureFound) -> Path:
        broken = failure.broken
        text = _scenario_text(broken, failure.episode)
        # Named by its text, so that it never replaces another, nor one that the user has edited.
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        name = f"{broken.clause.replace('.', '-')}-{digest}.toml"
        if broken.operation:
            name = f"{broken.operation}-{name}"
        path = Path(self._request.out, "explore", name)
        if not path.exists() and not path.is_symlink():
            add_checksum(self._request.out / CHECKSUMS, f"explore/{name}", text.encode())
            write_atomic(path, text)
        return path

    def _add_error(self, prepared: PreparedSubject, reason: str) -> None:
        key = install_cell(prepared.subject).key
        cell = self._cell_of_episode(prepared, key)
        self._writer.add(cell, [whole_cell(key, 1, "error", reason)])


@contextlib.contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back, so that an episode's recording, cell and count stay together.

    Blocking the signals would not do: the pool has threads, and one of those would receive them.
    """
    received: list[int] = []
    handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


def _rank(failure: FailureFound) -> tuple[bool, int]:
    """The best form of a failure ranks lowest: it came back on a new server, and it is short."""
    return not failure.came_back, len(failure.episode.steps)


def _scenario_text(broken: BrokenClause, episode: PackedEpisode) -> str:
    """The TOML of a scenario that plays the episode."""
    title = f"{broken.operation or 'A server'} keeps to {broken.clause}"
    # A failure that needs no move is one of starting the server.
    steps = episode.steps or [to_json(ServerStep(server="start"))]
    tables = tomlkit.aot()
    for step in steps:
        table = tomlkit.table()
        for key, value in step.items():
            table[key] = inline(value)
        tables.append(table)
    scenario = {**to_json(SETTINGS), "title": title, "world": episode.world, "steps": tables}
    return tomlkit.dumps(scenario)
