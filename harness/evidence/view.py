"""A recording, read once and laid out for checks and reports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.adapters.replies import Answer, read_answer
from harness.adapters.support import fields_of
from harness.contract.operations import Operation, operations
from harness.evidence.observed import Observed
from harness.model.adapter import OperationMapping
from harness.model.recording import MODERN_REVISION, Recording, StepLog
from harness.model.scenario import (
    Expect,
    OperationStep,
    ProbeStep,
    ScenarioStep,
    ServerStep,
    operation_of,
)
from harness.model.state import PaneRow, Screen, State, new_ids, new_row, rows_with, screen_in
from harness.model.stored import from_json
from harness.model.tmux import Entity
from harness.model.wire import Conversation, Exchange, dig, parse
from harness.support.files import Json


def has_only_rows(state: State) -> bool:
    """Whether it is from the docs site, which records no text, buffers or witness files."""
    return bool(state.rows) and not state.screens


@dataclass
class Step:
    """One step of a recording, with the states around it and the messages that it sent."""

    index: int
    log: StepLog
    before: State | None  # None where the recording has no state
    after: State | None
    exchanges: list[Exchange]
    twin_before: State | None  # None where the recording has no twin
    twin_after: State | None
    cached_has_twin: bool | None = field(default=None, init=False)  # for `facts.has_twin` alone

    @property
    def spec(self) -> ScenarioStep:
        return self.log.spec

    @cached_property
    def observed(self) -> Observed:
        return from_json(self.log.observed, Observed)

    @property
    def expect(self) -> Expect:
        return self.spec.expect

    @property
    def fed_panes(self) -> set[str]:
        return {fed.pane for fed in self.observed.fed}

    @property
    def server_action(self) -> str:
        """What the step does to the server: "start", "stop", "visit", or "" for nothing."""
        return self.spec.server if isinstance(self.spec, ServerStep) else ""

    def fed_text(self, pane: str) -> str:
        """All that the harness made that pane print during the step."""
        return "".join(fed.text for fed in self.observed.fed if fed.pane == pane)

    def does_during(self, *actions: str) -> bool:
        if not isinstance(self.spec, OperationStep):
            return False
        if self.spec.disturb and self.observed.disturbed_at is None:
            return False  # the call was over before its point came
        return any(action.kind in actions for action in self.spec.actions)

    def expects(self, *keys: str) -> bool:
        """Whether the step's `expect` has any of those keys."""
        return any(key in keys for key in self.expect.stated_keys)


@dataclass
class Call(Step):
    """A step that sent an operation to the server."""

    operation: Operation
    mapping: OperationMapping
    answer: Answer

    @property
    def spec(self) -> OperationStep:
        assert isinstance(self.log.spec, OperationStep)
        return self.log.spec

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def args(self) -> Json:
        return self.log.args

    @property
    def target(self) -> tuple[Entity, str] | None:
        """The kind and id of the first thing that the request names."""
        targets = self.targets
        return targets[0] if targets else None

    @property
    def targets(self) -> list[tuple[Entity, str]]:
        """The kind and id of each thing that the request names."""
        targets = []
        for argument, entity in self.operation.targets.items():
            if argument in self.args:
                targets.append((entity, self.args[argument]))
        return targets

    def target_rows(self, state: State | None) -> list[PaneRow]:
        """The rows of the call's first target. There are none if it has no target."""
        if self.target is None:
            return []
        return rows_with(state, *self.target)

    @property
    def pane(self) -> str:
        """The id of the pane that the call names, or "" if it names none."""
        pane: str = self.args.get("pane", "")
        return pane

    @property
    def screen_before(self) -> Screen | None:
        """The text of the call's pane before the call, if that was recorded."""
        return screen_in(self.before, self.pane)

    @property
    def screen_after(self) -> Screen | None:
        return screen_in(self.after, self.pane)

    @property
    def is_answered(self) -> bool:
        return self.answer.status in ("success", "refusal")

    @property
    def reports_a_timeout(self) -> bool:
        return self.answer.fields.get("timed_out") is True

    @property
    def reported_exit_status(self) -> Any:
        """What the reply gives as a command's exit status, or None."""
        return self.answer.fields.get("exit_status")

    @property
    def name_as_stored(self) -> str:
        """The name that the call gives, as plain tmux would store it."""
        if self.observed.stored_name is not None:
            return self.observed.stored_name
        name: str = self.args["name"]
        return name

    def made(self, entity: Entity) -> list[str]:
        """The ids of that kind that tmux gained during the call."""
        return new_ids(self.before, self.after, entity)

    @property
    def new_row(self) -> PaneRow | None:
        return new_row(self.before, self.after)

    @property
    def abandoned(self) -> bool:
        """Whether we gave up on it, so that no answer is owed."""
        if self.does_during("close_stdin", "terminate"):
            return self.answer.status != "success"
        return self.answer.status == "cancelled"

    @property
    def declined(self) -> bool:
        """Whether the server says that it did not do it."""
        return self.answer.status == "refusal" or self.answer.fields.get("done") is False

    @property
    def lists_nothing(self) -> bool:
        """Whether the reply is an empty list.

        A tool that lists may take its target for a filter, and one that is gone matches nothing.
        """
        if self.answer.rows or self.answer.fields:
            return False
        if self.operation.is_listing or self.operation.clause == "search.exact":
            return True
        # The adapter may make this read out of a listing, by picking rows from it.
        picks_a_row = any("[?" in each.within for each in self.mapping.calls)
        has_rows = any(each.rows for each in self.mapping.calls)
        is_about_panes = self.operation.clause in ("layout.exact", "reply.facts")
        return is_about_panes and (picks_a_row or has_rows)

    @property
    def error_message(self) -> str:
        """The server's own words, without the JSON that some wrap them in."""
        text = self.answer.error_text
        value = parse(text).value
        return str(dig(value, "message") or dig(value, "error", "message") or text or "not done")

    def pane_in(self, state: State | None) -> PaneRow | None:
        """The row of the pane that the call names."""
        rows = rows_with(state, "pane", self.args.get("pane"))
        return rows[0] if rows else None

    def maps(self, name: str) -> bool:
        """Whether the adapter reads that field from this operation's replies."""
        return name in fields_of(self.mapping)


class View:
    """A recording, parsed for reading. Every check is given one, and must not change it."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.surface = recording.surface
        self.conventions: Json = self.surface.conventions
        self.revision = recording.cell.protocol
        self.modern = self.revision == MODERN_REVISION
        self.live = recording.source == "live"
        self.servers = [Conversation(log) for log in recording.servers]
        self.exchanges: list[Exchange] = []
        for server in self.servers:
            self.exchanges += server.exchanges
        self.steps = [self._step(index, log) for index, log in enumerate(recording.steps)]

    @cached_property
    def tools(self) -> dict[str, Json] | None:
        """The first server's tools, or None if the recording does not list them."""
        return self.servers[0].tools() if self.servers else None

    def calls(self, *names: str) -> Iterator[Call]:
        """The calls of the operations with those names. With no names, every call."""
        for step in self.steps:
            if isinstance(step, Call) and (not names or step.name in names):
                yield step

    def successes(self, *names: str) -> Iterator[Call]:
        """The calls that the server says it did, but for any that it had to refuse."""
        for call in self.calls(*names):
            is_done = call.answer.status == "success" and not call.declined
            if is_done and call.expect.outcome != "refusal":
                yield call

    def successes_on(self, clause: str) -> Iterator[Call]:
        """The `successes` of the operations that are judged by that clause."""
        return (call for call in self.successes() if call.operation.clause == clause)

    def calls_on(self, *clauses: str) -> Iterator[Call]:
        """The calls of the operations that are judged by one of those clauses."""
        return (call for call in self.calls() if call.operation.clause in clauses)

    def probes(self, name: str) -> Iterator[Step]:
        """The steps that ran that probe to its end."""
        for step in self.steps:
            is_the_probe = isinstance(step.spec, ProbeStep) and step.spec.probe == name
            if is_the_probe and step.log.status == "done":
                yield step

    def state_at(self, index: int | None) -> State | None:
        return _state_at(self.recording.states, index)

    def step_of(self, exchange: Exchange) -> Step:
        assert exchange.line.step is not None
        return self.steps[exchange.line.step]

    def labelled(self, label: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.label == label]

    def with_short_paths(self, text: str) -> str:
        """The sandbox's folders differ from run to run, so they get names such as <home>."""
        places = self.recording.places
        # The home holds the project, and the temporary folder may hold them all.
        for name in ("tmux", "socket", "project", "home", "tmp"):
            if name in places:
                # In /tmp/tmpab12cd34, only the first is our folder.
                text = re.sub(f"{re.escape(places[name])}(/tmp)?", f"<{name}>\\1", text)
        return text

    def is_read_only(self, step: Step) -> bool:
        """Whether the server marks every tool that the step calls as read-only."""
        for exchange in step.exchanges:
            if dig(self.tools, exchange.tool, "annotations", "readOnlyHint") is not True:
                return False
        return bool(step.exchanges)

    def starts_a_server(self, step: Step) -> bool:
        """Whether the step starts a server whose start-up is judged.

        A shared server's is not, since which scenario comes first on it is chance.
        """
        is_new = self.recording.scenario.own_process
        return is_new and step.server_action == "start" and step.log.status == "done"

    def observers_among(self, step: Step) -> list[str]:
        """The step's tools that the adapter says keep a tmux client attached on purpose."""
        keeping = self.conventions.get("keeps_observer", [])
        return [exchange.tool for exchange in step.exchanges if exchange.tool in keeping]

    def busy_panes(self, step: Step) -> set[str]:
        """The panes in which a command that an earlier call ran may still print something."""
        busy = set()
        for call in self.calls_on("run.output"):
            if call.index >= step.index or call.reported_exit_status is not None:
                continue
            is_unchanged = call.screen_before == call.screen_after
            typed_nothing = call.declined and call.twin_after and is_unchanged
            then, now = call.pane_in(call.after), call.pane_in(step.before)
            has_ended = call.spec.disturb and not (then and now and then.pid == now.pid)
            if not typed_nothing and not has_ended:
                busy.add(call.pane)
        return busy

    def repeated_by(self, step: Step) -> list[Call]:
        """The earlier calls that the step made again."""
        steps = [self.steps[index] for index in step.observed.repeated]
        return [each for each in steps if isinstance(each, Call)]

    def declares(self, convention: str, choice: str) -> bool:
        """Whether the adapter declares that choice for the convention."""
        return self.conventions.get(convention) == choice

    def promises(self, name: str) -> bool:
        """Whether the adapter lists that among the port's promises."""
        return name in self.conventions.get("promises", [])

    def as_stored(self, printed: object) -> object:
        """A value that tmux printed, as tmux holds it."""
        # tmux 3.4 prints a backslash before `$name`, so a server that passes that on is right.
        if self.recording.cell.tmux == "3.4" and isinstance(printed, str):
            return re.sub(r"\\\$(?=[A-Za-z_{])", "$", printed)
        return printed

    def _step(self, index: int, log: StepLog) -> Step:
        before = _state_at(self.recording.states, log.before)
        after = _state_at(self.recording.states, log.after)
        twin_before = _state_at(self.recording.twin or [], log.twin_before)
        twin_after = _state_at(self.recording.twin or [], log.twin_after)
        exchanges = [each for each in self.exchanges if each.line.step == index]
        name = operation_of(log.spec)
        # A live step with no state after it was cut short by trouble of the harness's own.
        was_cut_short = self.live and after is None
        if not name or log.status != "done" or was_cut_short:
            return Step(index, log, before, after, exchanges, twin_before, twin_after)
        # A step may send other requests too, such as a ping while its call is pending.
        mapped = [each for each in exchanges if each.line.part is not None]
        answer = read_answer(self.surface, name, mapped, log.values)
        mapping = self.surface.operations[name]
        return Call(
            index,
            log,
            before,
            after,
            mapped,
            twin_before,
            twin_after,
            operations()[name],
            mapping,
            answer,
        )


def _state_at(states: list[State], index: int | None) -> State | None:
    return None if index is None else states[index]
