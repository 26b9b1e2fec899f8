"""One episode: a world, and moves in it, played into one recording."""

from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from harness.adapters.support import too_old
from harness.baseline.excusing import apply_baseline
from harness.conductor.connection import Connection
from harness.conductor.offered import offered_steps
from harness.conductor.player import Player
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN, ground_names, worlds
from harness.evidence.facts import facts_of
from harness.explore.moves import Move, Place, Places, steps_for, worlds_around
from harness.explore.operation_facts import entity_of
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


@dataclass(frozen=True)
class BrokenClause:
    """What tells one failure of an exploration from another."""

    clause: str
    operation: str  # empty if no one call is to blame


@dataclass(frozen=True)
class FinishedEpisode:
    """An episode that has been played and judged."""

    moves: list[Move]  # those that were played
    steps: list[ScenarioStep]  # what they became, after the first world's arrangement
    recording: Recording
    results: list[Result]
    # What is wrong and not known, each with the index of the move that first shows it.
    failures: dict[BrokenClause, int]


class Episode:
    """Play a move of the kind "begin", then any others, and then call `finish`."""

    def __init__(
        self, prepared: PreparedSubject, sandbox: Sandbox, name: str, server: Connection | None
    ) -> None:
        self._surface = prepared.surface
        self._tmux = prepared.subject.tmux
        self._prepared = prepared
        revision = self._surface.launch.protocol or DEFAULT_REVISION
        key = cell_key(prepared.subject, revision, name)
        self.player = Player(sandbox, key, SETTINGS, self._surface, server)
        self.moves: list[Move] = []
        self.worlds_met: Counter[str] = Counter()
        self._world = worlds()[PLAIN]
        self._entered: set[str] = set()  # worlds that no fact about a pane shows
        self._first_place: Place = {}  # of `target`, as the world made it
        self._steps: list[ScenarioStep] = []
        self._steps_after_move: list[int] = []  # the length of the recording, for each move
        # These are asked for many times in each move, so they are kept until the recording grows.
        self._differs_from_twin = False
        self._states_when_compared = (0, 0)
        self._places: Places = {}
        self._steps_when_placed = 0

    @property
    def is_over(self) -> bool:
        """Whether tmux has ended, or it and its twin have come apart."""
        stage = self.player.stage
        recording = self.player.recording
        if self.player.stopped or recording.trouble:
            return True
        states = (len(recording.states), len(recording.twin or []))
        if states != self._states_when_compared:
            self._states_when_compared = states
            self._differs_from_twin = facts_of(stage.state) != facts_of(stage.twin)
        return not stage.state.rows or self._differs_from_twin

    def is_still_in(self, name: str) -> bool:
        """Whether it began in that world, and `target` has been left as the world made it."""
        if name == PLAIN or self._tmux_is_too_old_for(name):
            return not self._world.is_closed
        if name != self._world.name or "target" not in self.places():
            return False
        around = worlds_around(self.places()["target"], "pane", self.player.stage.state) or []
        if self._world.shown_by:
            return self._world in around
        return self.places()["target"] == self._first_place and around[0].shown_by != "gone"

    def places(self) -> Places:
        """The panes that a move can be aimed at. Some of them may have gone."""
        steps = len(self.player.recording.steps)
        if steps != self._steps_when_placed:
            self._places = self._find_places()
            self._steps_when_placed = steps
        return self._places

    def living_panes(self) -> list[str]:
        """The names of the places whose pane is still there."""
        state = self.player.stage.state
        names = []
        for name, place in self.places().items():
            if rows_with(state, "pane", place["pane"]):
                names.append(name)
        return names

    def _tmux_is_too_old_for(self, world: str) -> bool:
        return bool(too_old(worlds()[world].settings.minimum_tmux, self._tmux))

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
        """The move's steps, or none if it has no right answer here or the port cannot make it."""
        if move.kind == "enter" and self._tmux_is_too_old_for(move.name):
            return []
        steps = steps_for(move, self._world, self.places(), self.player.stage.state)
        # Steps with one label are left out together, if the port lacks a tool for any of them.
        labelled = [replace(step, if_offered="all") for step in steps]
        return steps if offered_steps(labelled, self._surface, self._tmux)[0] else []

    def play(self, move: Move) -> bool:
        """Play the move if it can be played here, and say whether it was."""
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
        if self.moves:  # a scenario's file names its first world, in place of these steps
            self._steps += steps
        if move.kind == "begin":
            self._first_place = self.places().get("target", {})
        self.moves.append(move)
        self._steps_after_move.append(len(self.player.recording.steps))
        return True

    def _with_its_case(self, step: ScenarioStep, call: Move) -> ScenarioStep:
        """Note the worlds and values that a call meets. They go into the keys of its findings."""
        if not isinstance(step, OperationStep) or step.case is None:
            return step
        values = dict(step.case.values or {})
        if step.op == call.name and call.case != USUAL:
            values[argument_of_case(call.name, call.case)] = call.case
        return replace(step, case=StoredCase(worlds=self._worlds_of_case(call), values=values))

    def _worlds_around(self, call: Move) -> set[str]:
        """The names of the worlds that the call's target is in."""
        entity = entity_of(operations()[call.name]) or "pane"
        around = worlds_around(self.places()[call.target], entity, self.player.stage.state) or []
        names = {world.name for world in around} | self._entered
        names.update([f"by-{call.address}", call.disturbance])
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
        name = PLAIN if self._tmux_is_too_old_for(move.name) else move.name
        self._world = worlds()[name]
        steps = offered_steps(self._world.arrangement(), self._surface, self._tmux)[0]
        if self.moves:  # a replay can hold several episodes
            return [RestartStep(restart_tmux=True), *steps]
        return steps

    def finish(self) -> FinishedEpisode:
        recording = self.player.recording
        try:
            self.player.finish()
        except ConformError as error:
            recording.trouble = recording.trouble or str(error)
        self.player.stage.note_lost_time()
        results = judge(recording)
        excuses = not self._prepared.subject.no_baseline
        results = apply_baseline(results, self._prepared.baseline, excuses)
        return FinishedEpisode(
            self.moves, self._steps, recording, results, self._new_failures(results)
        )

    def _new_failures(self, results: list[Result]) -> dict[BrokenClause, int]:
        """What is wrong and not known, in the order of the moves that first show it."""
        failures: dict[BrokenClause, int] = {}
        for result in results:
            if result.outcome not in ("fail", "warn", "error"):
                continue
            if not result.findings:
                failures[BrokenClause(result.clause, "")] = self._move_of(None)
            for finding in result.findings:
                if not finding.known:
                    broken = BrokenClause(result.clause, finding.operation)
                    failures.setdefault(broken, self._move_of(finding.step))
        return dict(sorted(failures.items(), key=lambda each: each[1]))

    def _move_of(self, step: int | None) -> int:
        """The index of the move that made a step. What belongs to no move goes to the last one."""
        if step is not None:
            for index, end in enumerate(self._steps_after_move):
                if step < end:
                    return index
        return len(self.moves) - 1
