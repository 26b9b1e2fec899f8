"""How mutants are declared, and the editor that they change a recording with."""

import contextlib
import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.evidence.view import Call, View
from harness.model.recording import DEFAULT_REVISION, Line, Recording
from harness.model.state import State
from harness.model.wire import Exchange
from harness.support.files import Json


class Editor:
    """Holds a private copy of a good recording, and has the means to make it wrong.

    A mutant is given an Editor, and changes `recording` through it or directly.
    """

    def __init__(self, good: Recording) -> None:
        self.recording = copy.deepcopy(good)

    @property
    def view(self) -> View:
        """The recording as it now stands. Its lines and logs are the recording's own."""
        return View(self.recording)

    def call(self, operation: str, nth: int = 0) -> Call:
        """The scenario's nth call of the operation. The listings that we added do not count."""
        return [call for call in self.view.calls(operation) if not call.log.lookup][nth]

    @contextlib.contextmanager
    def message(self, line: Line | None) -> Iterator[Any]:
        """The line's JSON, to change in place."""
        assert line, "the good recording lacks the line that this mutant changes"
        value = json.loads(line.text)
        yield value
        line.text = json.dumps(value)

    @contextlib.contextmanager
    def payload(self, operation: str, nth: int = 0) -> Iterator[Json]:
        """An operation's structured result, to change in place. Its text mirror follows."""
        with self.message(self.call(operation, nth).exchanges[-1].reply_line) as reply:
            result = reply["result"]
            yield result["structuredContent"]
            result["content"] = [{"type": "text", "text": json.dumps(result["structuredContent"])}]

    def say(self, message: Json | str, before: Line | None = None, server: int = 0) -> None:
        """Add a line from the server, at the end or in front of another."""
        wire = self.recording.servers[server].wire
        at = len(wire)
        for index, line in enumerate(wire):
            if line is before:  # two lines may be equal, so `wire.index` will not do
                at = index
        text = message if isinstance(message, str) else json.dumps(message)
        wire.insert(at, Line(speaker="server", text=text))

    def drop_reply(self, exchange: Exchange) -> None:
        for log in self.recording.servers:
            log.wire = [line for line in log.wire if line is not exchange.reply_line]

    def state_after(self, step: int) -> State:
        """tmux's state after one step, to change in place without changing any other step's."""
        log = self.recording.steps[step]
        states = self.recording.states
        assert log.after is not None, "the good recording has no state after that step"
        # Steps share their states, so this one gets a copy.
        states.append(copy.deepcopy(states[log.after]))
        log.after = len(states) - 1
        return states[-1]


Mutation = Callable[[Editor], None]


@dataclass(frozen=True)
class Mutant:
    """A wrong server, or a recording made wrong. It has either a `change` or a `fault`."""

    name: str
    clause: str  # the one that it must break
    scenario: str
    revision: str
    change: Mutation | None = None  # is applied to the good recording
    fault: str = ""  # is switched on in a live reference server


REGISTERED: list[Mutant] = []


def mutant(
    clause: str, scenario: str, revision: str = DEFAULT_REVISION
) -> Callable[[Mutation], Mutation]:
    """Register a change to the reference server's recording of `scenario` that breaks `clause`."""

    def register(change: Mutation) -> Mutation:
        REGISTERED.append(Mutant(change.__name__, clause, scenario, revision, change))
        return change

    return register


def live_mutant(clause: str, scenario: str, fault: str, revision: str = DEFAULT_REVISION) -> None:
    """Register one of the reference server's faults, which must break `clause` in `scenario`."""
    REGISTERED.append(Mutant(fault, clause, scenario, revision, fault=fault))
