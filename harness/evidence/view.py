"""A recording, read once and laid out for checks and reports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.adapters.replies import Answer, read_answer
from harness.adapters.support import fields_of
from harness.contract.operations import ENTITIES, Operation, operations
from harness.model.recording import MODERN_REVISION, Recording, State, StepLog
from harness.model.wire import Conversation, Exchange
from harness.support.files import Json
from harness.support.text import brief, fold

_LONGEST_PATH = 4096
# What differs between two runs that show the same fault. Ids differ on a tmux that was kept alive.
_VOLATILE = (
    (re.compile(r"(?<![\w%@$])([%@$])\d+\b"), r"\1N"),
    (re.compile(r"(?<![0-9a-f])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}"), "<hex>"),
    (re.compile(r"\d+\.\d{2,}|(?<!error -)\d{5,}"), "<n>"),  # but not a JSON-RPC code
)


@dataclass
class Step:
    index: int
    log: StepLog
    before: State | None  # None where the recording has no state
    after: State | None
    exchanges: list[Exchange]

    @property
    def spec(self) -> Json:
        return self.log["spec"]

    @property
    def observed(self) -> Json:
        return self.log.get("observed", {})

    @property
    def expect(self) -> Json:
        expect: Json = self.spec.get("expect", {})
        return expect

    def does_during(self, *actions: str) -> bool:
        return any(action.keys() & set(actions) for action in self.spec.get("during", []))


@dataclass
class Call(Step):
    """A step that sent an operation to the server."""

    operation: Operation
    mapping: Json
    answer: Answer

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def args(self) -> Json:
        return self.log.get("args", {})

    @property
    def target(self) -> tuple[str, str] | None:
        """The kind and id of what the request names."""
        return next(((kind, self.args[kind]) for kind in ENTITIES if kind in self.args), None)

    @property
    def abandoned(self) -> bool:
        """Whether we gave up on it, so that no answer is owed."""
        if self.does_during("close_stdin"):
            return self.answer.status != "success"
        return self.answer.status == "cancelled"

    @property
    def declined(self) -> bool:
        """Whether the server says that it did not do it."""
        return self.answer.status == "refusal" or self.answer.fields.get("done") is False

    def pane_in(self, state: State | None) -> Json:
        """The row of the pane that it names; empty if there is none."""
        return next(iter(rows_with(state, "pane", self.args.get("pane"))), {})

    def maps(self, field: str) -> bool:
        return field in fields_of(self.mapping)


def rows_with(state: State | None, key: str, value: object) -> list[Json]:
    return [row for row in state["rows"] if row.get(key) == value] if state else []


def ids_of(state: State, entity: str) -> list[str]:
    return list(dict.fromkeys(row[entity] for row in state["rows"]))


class View:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.surface = recording["surface"]
        self.conventions: Json = self.surface["conventions"]
        self.revision = recording["cell"]["protocol"]
        self.modern = self.revision == MODERN_REVISION
        self.live = recording["source"] == "live"
        self.servers = [Conversation(log) for log in recording["servers"]]
        self.exchanges = [exchange for server in self.servers for exchange in server.exchanges]
        self.steps = [self._step(index, log) for index, log in enumerate(recording["steps"])]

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
            if is_done and call.expect.get("outcome") != "refusal":
                yield call

    def probes(self, name: str) -> Iterator[Step]:
        done = (step for step in self.steps if step.log["status"] == "done")
        return (step for step in done if step.spec.get("probe") == name)

    def labelled(self, label: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.label == label]

    def steady(self, text: str) -> str:
        """`text` as it is on every run, back end and machine. Shorten it only after this."""
        places = self.recording["places"]
        for name in ("tmux", "socket", "project", "home", "tmp"):
            if name in places:
                text = text.replace(places[name], f"<{name}>")
        for pattern, stand_in in _VOLATILE:
            text = pattern.sub(stand_in, text)
        return text

    def declares(self, convention: str, choice: str) -> bool:
        return self.conventions.get(convention) == choice

    def brief(self, value: object) -> str:
        """A value that may hold one of the sandbox's paths, for a summary."""
        return fold(self.steady(brief(value, _LONGEST_PATH)), 80)

    def as_stored(self, printed: object) -> object:
        """tmux 3.4 prints a backslash before `$name`, so a server that passes that on is right."""
        if self.recording["cell"]["tmux"] == "3.4" and isinstance(printed, str):
            return re.sub(r"\\\$(?=[A-Za-z_{])", "$", printed)
        return printed

    def _step(self, index: int, log: StepLog) -> Step:
        states = self.recording["states"]
        before = states[log["before"]] if "before" in log else None
        after = states[log["after"]] if "after" in log else None
        exchanges = [each for each in self.exchanges if each.line.get("step") == index]
        name = log["spec"].get("op")
        # A live step with no state after it was cut short by trouble of the harness's own.
        if name is None or log["status"] != "done" or (self.live and after is None):
            return Step(index, log, before, after, exchanges)
        mapped = [each for each in exchanges if "part" in each.line]
        answer = read_answer(self.surface, name, mapped, log.get("values", {}))
        mapping = self.surface["operations"][name]
        return Call(index, log, before, after, mapped, operations()[name], mapping, answer)
