"""A whole exploration: install, explore on one or more servers, and write an ordinary run."""

import contextlib
import hashlib
import math
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

import tomlkit
from msgspec.structs import replace

from harness.adapters.support import too_old
from harness.baseline.progress import Review
from harness.contract.worlds import worlds
from harness.explore.episode import SETTINGS, Cause, Outcome
from harness.explore.explorer import Explorer, News
from harness.judge import whole_cell
from harness.model.recording import CellKey, pack
from harness.model.results import Cell, cell_id
from harness.model.run import Exploration, Run
from harness.model.scenario import ServerStep
from harness.model.stored import to_json
from harness.runs.file_names import CHECKSUMS
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.writer import RunDetails, RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.scheduling.cells import own_fault
from harness.scheduling.installs import install
from harness.scheduling.plan import install_cell
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request, RequestedSubject
from harness.support.checksums import add_checksum
from harness.support.errors import ConformError
from harness.support.files import write_atomic
from harness.support.progress import Progress
from harness.support.toml_text import inline


@dataclass(frozen=True)
class Budget:
    """For each subject."""

    seed: int
    steps: float = math.inf
    seconds: float = math.inf


def explore(
    request: Request, budget: Budget, progress: Progress, on_steps: Callable[[int, int], None]
) -> Run:
    """`on_steps` is told how many steps have been played, and how many failures found."""
    ports = [target.port.name for target in request.targets]
    with claimed(request.out, progress):
        require_room(request.out, ports)
        isolation, why = choose_isolation(request.isolation, request.targets, progress)
        progress(f"Isolation: {isolation} ({why}). Seed: {budget.seed}.")
        ready = install(
            request, [RequestedSubject(0, tmux) for tmux in request.tmuxes], isolation, progress
        )
        make_room(request.out, ports, [], progress)
        log = _Log(request, budget, on_steps)
        interrupted = False
        try:
            for prepared in ready.values():
                log.explore(prepared)
        except KeyboardInterrupt:
            interrupted = True
        subjects = [prepared.subject for prepared in ready.values()]
        order = sorted(log.writer.cells, key=lambda id: (len(id), id))
        return log.writer.finish(
            subjects, order, Review(), interrupted, RunDetails(exploration=log.summary())
        )


class _Log:
    """What the explorers have told so far."""

    def __init__(
        self, request: Request, budget: Budget, on_steps: Callable[[int, int], None]
    ) -> None:
        self.writer = RunWriter(request.out)
        self._request = request
        self._budget = budget
        self._on_steps = on_steps
        self._steps = 0
        self._operations: Counter[str] = Counter()
        self._worlds = Counter(dict.fromkeys(worlds(), 0))

    def summary(self) -> Exploration:
        return Exploration(
            seed=self._budget.seed,
            steps=self._steps,
            operations=dict(self._operations),
            worlds=dict(self._worlds),
        )

    def explore(self, prepared: PreparedSubject) -> None:
        subject = prepared.subject
        if subject.error or subject.surface is None:
            self._add_error(prepared, subject.error)
            return
        if trouble := too_old(subject.surface, subject.tmux):
            self._add_error(prepared, trouble)
            return
        self._operations.update(dict.fromkeys(subject.surface.operations, 0))
        shortest: dict[Cause, News] = {}
        try:
            with contextlib.closing(
                _news_of(prepared, self._budget, self._request.jobs or 1)
            ) as told:
                for news in told:
                    with _ctrl_c_put_off():
                        self._take(prepared, news, shortest)
        except ConformError as error:
            self._add_error(prepared, str(error))
        finally:  # after Ctrl-C too
            for cause, news in shortest.items():
                self._add_failure(prepared, cause, news)

    def _take(self, prepared: PreparedSubject, news: News, shortest: dict[Cause, News]) -> None:
        self._steps += news.steps
        self._operations.update(news.operations)
        self._worlds.update(news.worlds)
        if news.cause:
            shortest[news.cause] = min(news, shortest.get(news.cause, news), key=_length)
        elif news.outcome and news.outcome.results:  # it has none if it ended before any call
            self._add(self._cell_of_episode(prepared, news.outcome.recording.cell), news.outcome)
        self._on_steps(self._steps, len(shortest))

    def _cell_of_episode(self, prepared: PreparedSubject, key: CellKey) -> Cell:
        """It can be played again only as part of the same exploration."""
        words = ["conform", "explore", *prepared.arguments, "--seed", str(self._budget.seed)]
        if self._budget.steps != math.inf:
            words += ["--steps", str(self._budget.steps)]
        if self._budget.seconds != math.inf:
            words += ["--minutes", f"{self._budget.seconds / 60:g}"]
        cell = new_cell(key, 1, SETTINGS, [*words, "--jobs", str(self._request.jobs or 1)])
        return replace(cell, rerun_by="explore")

    def _add_failure(self, prepared: PreparedSubject, cause: Cause, news: News) -> None:
        outcome = news.outcome
        assert outcome
        text = _scenario_file(cause, outcome)
        # Named by its text, so that it never replaces another, nor one that the user has edited.
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        name = "-".join(filter(None, [cause.operation, cause.clause.replace(".", "-"), digest]))
        path = Path(self._request.out, "explore", f"{name}.toml")
        if not path.exists() and not path.is_symlink():
            add_checksum(self._request.out / CHECKSUMS, f"explore/{path.name}", text.encode())
            write_atomic(path, text)
        key = replace(outcome.recording.cell, scenario=f"explore/{name}")
        outcome.recording.cell = key
        outcome.results = [
            replace(result, scenario=key.scenario, cell=cell_id(key)) for result in outcome.results
        ]
        rerun = ["conform", "run", *prepared.arguments, "--scenario", str(path)]
        if not self._request.use_baseline:
            rerun.append("--no-baseline")
        cell = new_cell(outcome.recording.cell, 1, SETTINGS, rerun)
        cell = replace(cell, scenario_file=str(path), intermittent=not news.came_back)
        self._add(cell, outcome)

    def _add(self, cell: Cell, outcome: Outcome) -> None:
        stderr = "".join(log.stderr for log in outcome.recording.servers)[-4000:]
        self.writer.add(cell, outcome.results, pack(outcome.recording), stderr)

    def _add_error(self, prepared: PreparedSubject, reason: str) -> None:
        key: CellKey = install_cell(prepared.subject).key
        cell = self._cell_of_episode(prepared, key)
        self.writer.add(cell, [whole_cell(key, 1, "error", reason)])


@contextlib.contextmanager
def _ctrl_c_put_off() -> Generator[None, None, None]:
    """So that an episode is kept whole: with its recording, its cell and its count of steps."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _length(news: News) -> tuple[bool, int]:
    assert news.outcome
    return not news.came_back, len(news.outcome.steps)


def _scenario_file(cause: Cause, outcome: Outcome) -> str:
    title = f"{cause.operation or 'A server'} keeps to {cause.clause}"
    steps = tomlkit.aot()
    for step in outcome.steps or [ServerStep(server="start")]:
        table = tomlkit.table()
        for key, value in to_json(step).items():
            table[key] = inline(value)
        steps.append(table)
    return tomlkit.dumps(
        {**to_json(SETTINGS), "title": title, "world": outcome.moves[0].name, "steps": steps}
    )


def _news_of(prepared: PreparedSubject, budget: Budget, jobs: int) -> Generator[News, None, None]:
    """Each explorer has a process, a server and draws of its own, and its share of the steps."""
    context = multiprocessing.get_context("spawn")
    processes, pipes = [], []
    try:
        for index in range(jobs):
            steps = budget.steps if budget.steps == math.inf else (budget.steps + index) // jobs
            share = Budget(budget.seed, steps, budget.seconds)
            ours, theirs = context.Pipe(duplex=False)
            processes.append(
                context.Process(target=_work, args=(prepared, share, index / jobs, theirs))
            )
            processes[-1].start()
            theirs.close()
            pipes.append(ours)
        while pipes:
            for pipe in cast(list[Connection], wait(pipes)):
                try:
                    news = pipe.recv()
                except EOFError:
                    raise ConformError(
                        "An explorer died.", "Explore again with that seed."
                    ) from None
                if isinstance(news, str):
                    raise ConformError(news)
                if news is None:
                    pipes.remove(pipe)
                else:
                    yield news
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join()


def _work(prepared: PreparedSubject, budget: Budget, part: float, pipe: Connection) -> None:
    """Send news, and then None, or the text of an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent has it too, and ends us
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            Explorer(prepared, budget.seed, part, budget.steps, budget.seconds, pipe.send).explore()
        except ConformError as error:
            pipe.send(str(error))
        except Exception as error:
            pipe.send(own_fault(error))
        else:
            pipe.send(None)
        finally:  # nothing is left to clean up, and an interrupt now would print a traceback
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _exit_with_parent() -> None:
    """A parent that is killed cannot end us. Our sandboxes end when we do."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
