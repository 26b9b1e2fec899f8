"""A recording, read once and laid out for checks and reports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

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
from harness.model.state import PaneRow, State, new_ids, new_row, rows_with, screen_in
from harness.model.stored import from_json
from harness.model.tmux import Entity
from harness.model.wire import Conversation, Exchange, dig, parse
from harness.support.files import Json


def has_only_rows(state: State) -> bool:
    """Whether it is from the docs site, which records no text, buffers or witness files."""
    return bool(state.rows) and not state.screens


@dataclass
class Step:
    index: int
    log: StepLog
    before: State | None  # None where the recording has no state
    after: State | None
    exchanges: list[Exchange]
    twin_before: State | None  # None where the recording has no twin
    twin_after: State | None
    is_in_line: bool | None = field(default=None, init=False)  # what `has_twin` found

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
        return any(action.kind in actions for action in self.spec.during)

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
        return next(iter(self.targets), None)

    @property
    def targets(self) -> list[tuple[Entity, str]]:
        roles = self.operation.targets.items()
        return [(entity, self.args[role]) for role, entity in roles if role in self.args]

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
    def error_message(self) -> str:
        """The server's own words, without the JSON that some wrap them in."""
        text = self.answer.error_text
        return str(dig(parse(text).value, "message") or text or "not done")

    def pane_in(self, state: State | None) -> PaneRow | None:
        """The row of the pane that the call names."""
        rows = rows_with(state, "pane", self.args.get("pane"))
        return rows[0] if rows else None

    def maps(self, name: str) -> bool:
        return name in fields_of(self.mapping)


class View:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.surface = recording.surface
        self.conventions: Json = self.surface.conventions
        self.revision = recording.cell.protocol
        self.modern = self.revision == MODERN_REVISION
        self.live = recording.source == "live"
        self.servers = [Conversation(log) for log in recording.servers]
        self.exchanges = [exchange for server in self.servers for exchange in server.exchanges]
        self.steps = [self._step(index, log) for index, log in enumerate(recording.steps)]

    @cached_property
    def tools(self) -> dict[str, Json] | None:
        """The first server's tools, or None if the recording does not list them."""
        return self.servers[0].tools() if self.servers else None

    def calls(self, *names: str) -> Iterator[Call]:
        """The operations of those names that were sent, or all of them."""
        for step in self.steps:
            if isinstance(step, Call) and (not names or step.name in names):
                yield step

    def successes(self, *names: str) -> Iterator[Call]:
        """Those that the server says it did, unless it should have refused them."""
        for call in self.calls(*names):
            is_done = call.answer.status == "success" and not call.declined
            if is_done and call.expect.outcome != "refusal":
                yield call

    def successes_on(self, clause: str) -> Iterator[Call]:
        """Those of the operations whose own clause this is."""
        return (call for call in self.successes() if call.operation.clause == clause)

    def calls_on(self, *clauses: str) -> Iterator[Call]:
        return (call for call in self.calls() if call.operation.clause in clauses)

    def probes(self, name: str) -> Iterator[Step]:
        done = (step for step in self.steps if step.log.status == "done")
        return (
            step for step in done if isinstance(step.spec, ProbeStep) and step.spec.probe == name
        )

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
        hints = [
            dig(self.tools, each.tool, "annotations", "readOnlyHint") for each in step.exchanges
        ]
        return bool(hints) and all(hint is True for hint in hints)

    def starts_a_server(self, step: Step) -> bool:
        """Which other scenario is the first on a shared server is chance, so those do not count."""
        is_new = self.recording.scenario.own_process
        return is_new and step.server_action == "start" and step.log.status == "done"

    def observers_among(self, step: Step) -> list[str]:
        """The step's tools that the adapter says keep a tmux client attached on purpose."""
        keeping = self.conventions.get("keeps_observer", [])
        return [exchange.tool for exchange in step.exchanges if exchange.tool in keeping]

    def busy_panes(self, step: Step) -> set[str]:
        """Panes in which an earlier command may yet print something."""
        busy = set()
        for call in self.calls_on("run.output"):
            pane = call.args["pane"]
            if call.index >= step.index or call.answer.fields.get("exit_status") is not None:
                continue
            screens = [screen_in(state, pane) for state in (call.before, call.after)]
            typed_nothing = call.declined and call.twin_after and screens[0] == screens[1]
            if not typed_nothing:
                busy.add(pane)
        return busy

    def repeated_by(self, step: Step) -> list[Call]:
        """The earlier calls that the step made again."""
        steps = [self.steps[index] for index in step.observed.repeated]
        return [each for each in steps if isinstance(each, Call)]

    def declares(self, convention: str, choice: str) -> bool:
        return self.conventions.get(convention) == choice

    def as_stored(self, printed: object) -> object:
        """tmux 3.4 prints a backslash before `$name`, so a server that passes that on is right."""
        if self.recording.cell.tmux == "3.4" and isinstance(printed, str):
            return re.sub(r"\\\$(?=[A-Za-z_{])", "$", printed)
        return printed

    def _step(self, index: int, log: StepLog) -> Step:
        states = self.recording.states
        before = states[log.before] if log.before is not None else None
        after = states[log.after] if log.after is not None else None
        exchanges = [each for each in self.exchanges if each.line.step == index]
        twin = self.recording.twin or []
        twin_before = twin[log.twin_before] if log.twin_before is not None else None
        twin_after = twin[log.twin_after] if log.twin_after is not None else None
        name = operation_of(log.spec)
        # A live step with no state after it was cut short by trouble of the harness's own.
        if not name or log.status != "done" or (self.live and after is None):
            return Step(index, log, before, after, exchanges, twin_before, twin_after)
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
