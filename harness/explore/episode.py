"""One episode: a world, and moves in it, played into one recording."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from harness.adapters.support import too_old
from harness.baseline.excusing import apply_baseline
from harness.conductor.connection import Connection
from harness.conductor.offered import offered_steps
from harness.conductor.player import Player
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN, ground_names, worlds
from harness.evidence.facts import facts_of
from harness.explore.moves import Move, Places, steps_for, worlds_around
from harness.explore.tables import USUAL, argument_of_case
from harness.judge import judge
from harness.model.keys import StoredCase
from harness.model.recording import DEFAULT_REVISION, Recording
from harness.model.results import Result
from harness.model.scenario import (
    OperationStep,
    RestartStep,
    ScenarioSettings,
    ScenarioStep,
)
from harness.model.state import rows_with
from harness.model.tmux import ENTITIES
from harness.sandbox.session import Sandbox
from harness.scheduling.plan import cell_key
from harness.scheduling.prepared import PreparedSubject
from harness.support.errors import ConformError
from harness.support.files import Json

SETTINGS = ScenarioSettings(title="An exploration", independent=True, explored=True)


class Cause(NamedTuple):
    clause: str
    operation: str


@dataclass
class Outcome:
    """An episode that is over."""

    moves: list[Move]  # those that were played
    steps: list[ScenarioStep]  # what they became, after the first world's arrangement
    recording: Recording
    results: list[Result]
    causes: dict[Cause, int]  # what is wrong and not known, each with the move that first shows it


class Episode:
    def __init__(
        self, prepared: PreparedSubject, sandbox: Sandbox, name: str, server: Connection | None
    ) -> None:
        subject = prepared.subject
        assert subject.surface  # it was installed
        self._surface, self._tmux = subject.surface, subject.tmux
        self._prepared = prepared
        revision = self._surface.launch.protocol or DEFAULT_REVISION
        key = cell_key(subject, revision, name)
        self.player = Player(sandbox, key, SETTINGS, self._surface, server)
        self.moves: list[Move] = []
        self.worlds_met: Counter[str] = Counter()
        self._world = worlds()[PLAIN]
        self._entered: set[str] = set()  # worlds that no fact about a pane shows
        self._compared, self._are_apart = (0, 0), False
        self._first_place: Json = {}
        self._places: tuple[int, Places] = (0, {})
        self._steps: list[ScenarioStep] = []
        self._ends: list[int] = []  # for each move, how many steps the recording had after it

    @property
    def is_over(self) -> bool:
        """Whether tmux has ended, or it and its twin have come apart."""
        stage = self.player.stage
        if self.player.stopped or self.player.recording.trouble:
            return True
        states = len(self.player.recording.states), len(self.player.recording.twin or [])
        if states != self._compared:  # this is asked several times for each move
            self._compared, self._are_apart = states, facts_of(stage.state) != facts_of(stage.twin)
        return not stage.state.rows or self._are_apart

    def is_still_in(self, name: str) -> bool:
        """Whether it began in that world, and `target` has been left as the world made it."""
        if name == PLAIN or too_old(worlds()[name].settings, self._tmux):
            return not self._world.is_closed
        if name != self._world.name or "target" not in self.places():
            return False
        around = worlds_around(self.places()["target"], "pane", self.player.stage.state) or []
        if self._world.shown_by:
            return self._world in around
        return self.places()["target"] == self._first_place and around[0].shown_by != "gone"

    def places(self) -> Places:
        steps = len(self.player.recording.steps)
        if steps != self._places[0]:  # this is asked many times for each move
            self._places = steps, self._find_places()
        return self._places[1]

    def _find_places(self) -> Places:
        knowledge = self.player.stage.knowledge
        knowledge.follow(self.player.stage.state)
        places: Places = {}
        for name in knowledge.names:
            ids: Json = {entity: knowledge.id_in_tmux(name, entity) for entity in ENTITIES}
            if all(ids.values()) and (name.startswith("made") or name in ground_names()):
                places[name] = ids
        return places

    def steps_for(self, move: Move) -> list[ScenarioStep]:
        """Empty if it has no right answer here, or the port cannot make it."""
        if move.kind == "enter" and too_old(worlds()[move.name].settings, self._tmux):
            return []
        steps = steps_for(move, self._world, self.places(), self.player.stage.state)
        labelled = [replace(step, if_offered="all") for step in steps]
        return steps if offered_steps(labelled, self._surface, self._tmux)[0] else []

    def play(self, move: Move) -> bool:
        """False if it cannot be played."""
        steps = self._begin(move) if move.kind == "begin" else self.steps_for(move)
        if not steps:
            return False
        if move.kind == "call":
            self.worlds_met.update(self._worlds_around(move))
            steps = [self._with_its_case(step, move) for step in steps]
        elif move.kind == "enter" and not worlds()[move.name].shown_by:
            self._entered.add(move.name)
        try:
            for step in steps:
                self.player.play_step(step)
        except ConformError as error:
            self.player.recording.trouble = str(error)
        self._steps += steps if self.moves else []
        if move.kind == "begin":
            self._first_place = self.places().get("target", {})
        self.moves.append(move)
        self._ends.append(len(self.player.recording.steps))
        return True

    def _with_its_case(self, step: ScenarioStep, call: Move) -> ScenarioStep:
        if not isinstance(step, OperationStep) or step.case is None:
            return step
        values = dict(step.case.values or {})
        if step.op == call.name and call.case != USUAL:
            values[argument_of_case(call.name, call.case)] = call.case
        return replace(step, case=StoredCase(worlds=self._worlds_of_case(call), values=values))

    def _worlds_around(self, call: Move) -> set[str]:
        entity = next(iter(operations()[call.name].targets.values()), "pane")
        around = worlds_around(self.places()[call.target], entity, self.player.stage.state) or []
        names = {*self._entered, f"by-{call.address}", *(world.name for world in around)}
        if not self._world.shown_by:
            names.add(self._world.name)
        return names & worlds().keys()

    def _worlds_of_case(self, call: Move) -> list[str]:
        """A call may read or count more than its target, so each pane's world can be its cause."""
        names = self._worlds_around(call)
        operation = operations()[call.name]
        state = self.player.stage.state
        places = [self.places().get(call.near), self.places().get(call.far)]
        if operation.about != "pane" or "pane" not in operation.targets.values():
            places += [row.facts() for row in state.rows]
        elif len(operation.targets) == 1 and not operation.is_batch:
            places = []
        for place in places:
            if place and rows_with(state, "pane", place["pane"]):
                names.update(each.name for each in worlds_around(dict(place), "pane", state) or [])
        return sorted(names - {PLAIN}) or [PLAIN]

    def _begin(self, move: Move) -> list[ScenarioStep]:
        is_possible = not too_old(worlds()[move.name].settings, self._tmux)
        self._world = worlds()[move.name if is_possible else PLAIN]
        steps = offered_steps(self._world.arrangement(), self._surface, self._tmux)[0]
        return [RestartStep(restart_tmux=True), *steps] if self.moves else steps

    def finish(self) -> Outcome:
        recording = self.player.recording
        try:
            self.player.finish()
        except ConformError as error:
            recording.trouble = recording.trouble or str(error)
        self.player.stage.note_lost_time()
        results = judge(recording)
        excuses = not self._prepared.subject.no_baseline
        results = apply_baseline(results, self._prepared.baseline, excuses)
        return Outcome(self.moves, self._steps, recording, results, self._causes(results))

    def _causes(self, results: list[Result]) -> dict[Cause, int]:
        causes: dict[Cause, int] = {}
        last = len(self.moves) - 1
        for result in results:
            if result.outcome not in ("fail", "warn", "error"):
                continue
            if not result.findings:
                causes[Cause(result.clause, "")] = last
            for finding in result.findings:
                step = self._ends[-1] if finding.step is None else finding.step
                move = next((i for i, end in enumerate(self._ends) if step < end), last)
                if not finding.known:
                    causes.setdefault(Cause(result.clause, finding.operation), move)
        return dict(sorted(causes.items(), key=lambda each: each[1]))
