"""The steps and the wire that the conductor would have recorded for a transcript's calls."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from harness.adapters.replies import read_answer
from harness.adapters.requests import placeholders_in
from harness.contract.operations import operations
from harness.model.recording import Line, ServerLog, StepLog
from harness.model.scenario import ScenarioStep, ShownStep, operation_of
from harness.model.state import State
from harness.model.tmux import ENTITIES
from harness.model.wire import Conversation
from harness.support.files import Json
from harness.transcripts.matching import Match, Reading

_RESULT_KEYS = ("content", "structuredContent", "isError")


class StepBuilder:
    def __init__(self, reading: Reading, data: Json, states: list[State | None]) -> None:
        self.steps: list[StepLog] = []
        self.states: list[State] = []
        self.server = Conversation(
            ServerLog(command=[], env={}, client="", wire=[], stderr="", exit_status=None)
        )
        self._reading, self._data = reading, data
        self._stored = states  # before the first call, and then after each
        self._said: list[Json] = []  # by the replies so far
        self._named: dict[str, Json] = {}  # the ids behind each `as`

    def build(self) -> None:
        if contracts := self._data.get("contracts"):
            tools = [{**schemas, "name": name} for name, schemas in contracts.items()]
            self._exchange("tools/list", {}, {"tools": tools}, {"label": "opening"})
        if self._stored[0] and self._stored[0].rows:
            self._begin(ShownStep(caption="tmux was running before the first call."), range(0))
        starts = {match.calls.start: match for match in self._reading.matches}
        for index, call in enumerate(self._data["steps"]):
            span = range(index, index + 1)
            if index in starts:
                self._operation(starts[index])
            elif self._reading.is_free(span):
                self._begin(ShownStep(caption=call.get("caption", "")), span)
                self._call(index, {})
        for spec in self._reading.unshown:
            what = operation_of(spec) or "the server's exit"
            reason = f"the transcript does not show {what}, as the adapter maps it"
            self.steps.append(StepLog(spec=_uncaptioned(spec), status="unsupported", reason=reason))

    def _begin(self, spec: ScenarioStep, calls: range) -> StepLog:
        step = StepLog(spec=spec, status="done")
        before, after = self._stored[calls.start], self._stored[calls.stop]
        if before is not None:
            step.before = self._index_of(before)
        if after is not None:
            step.after = self._index_of(after)
        self.steps.append(step)
        return step

    def _index_of(self, state: State) -> int:
        if state not in self.states:
            self.states.append(state)
        return self.states.index(state)

    def _operation(self, match: Match) -> None:
        name, first = match.spec.op, self._data["steps"][match.calls.start]
        ids = self._ids(match)
        target = next((each for each in ENTITIES if each in _asked(name)), None)
        values = {f"{entity}.id": ids[entity] for entity in ENTITIES if entity in ids}
        values |= match.values
        mapping = self._reading.surface.operations[name]
        selectors = [[call.rows, call.within] for call in mapping.calls]
        if (target and target not in ids) or not placeholders_in(selectors) <= values.keys():
            # Nothing in the file says what the call was about.
            self._begin(ShownStep(caption=first.get("caption", "")), match.calls)
            for index in match.calls:
                self._call(index, {})
            if not match.lookup:
                self._reading.unshown.append(match.spec)
            return
        caption = first.get("caption", match.spec.caption)
        step = self._begin(replace(match.spec, caption=caption), match.calls)
        args = {key: value for key, value in values.items() if "." not in key}
        step.args, step.values = args | ({target: ids[target]} if target else {}), values
        if match.lookup:
            step.lookup = True
        for part, index in enumerate(match.calls):
            self._call(index, {"part": part})
        exchanges = self.server.exchanges[-len(match.calls) :]
        answer = read_answer(self._reading.surface, name, exchanges, values)
        self._said += [answer.fields, *answer.rows]
        if match.spec.name:
            self._named[match.spec.name] = self._made(match) or _links(answer.fields)

    def _made(self, match: Match) -> Json:
        before, after = self._stored[match.calls.start], self._stored[match.calls.stop]
        if before is None or after is None:
            return {}
        older = {row.pane for row in before.rows}
        return next((_links(row.facts()) for row in after.rows if row.pane not in older), {})

    def _ids(self, match: Match) -> Json:
        """What the call is about: as its request says, else as the scenario does."""
        given = match.spec.args
        reference = next((given[each] for each in ENTITIES if each in given), None)
        named = self._named.setdefault(reference, {}) if reference else {}
        before = self._stored[match.calls.start]
        known = [row.facts() for row in before.rows] if before else self._said
        asked = {e: match.values[f"{e}.id"] for e in ENTITIES if f"{e}.id" in match.values}
        if (name := match.values.get("session.name")) is not None:
            own = (row for row in known if name in (row.get("session_name"), row.get("session")))
            asked.setdefault("session", _links(next(own, {})).get("session", name))
        agrees = all(named.get(entity, id) == id for entity, id in asked.items())
        ids = (named if agrees else {}) | asked
        for entity in ENTITIES:  # the innermost first: a pane's own row says most
            for row in map(_links, known):
                if entity in ids and row.get(entity) == ids[entity]:
                    ids = row | ids
        if agrees:
            named |= ids
        return ids

    def _call(self, index: int, notes: Json) -> None:
        call = self._data["steps"][index]
        params = {"name": call["tool"], "arguments": call["arguments"]}
        result = {key: call[key] for key in _RESULT_KEYS if key in call}
        self._exchange("tools/call", params, result, {"step": len(self.steps) - 1, **notes})

    def _exchange(self, method: str, params: Json, result: Json, notes: Json) -> None:
        head = {"jsonrpc": "2.0", "id": len(self.server.exchanges) + 1}
        request = json.dumps({**head, "method": method, "params": params}, ensure_ascii=False)
        reply = json.dumps({**head, "result": result}, ensure_ascii=False)
        self.server.log.wire += [
            Line(speaker="client", text=request, **notes),
            Line(speaker="server", text=reply),
        ]
        self.server.catch_up()


def _asked(operation: str) -> list[str]:
    required: list[str] = operations()[operation].arguments["required"]
    return required


def _links(row: Mapping[str, Any]) -> Json:
    return {entity: row[entity] for entity in ENTITIES if isinstance(row.get(entity), str)}


def _uncaptioned(spec: ScenarioStep) -> ScenarioStep:
    """Our caption says that the step happened."""
    return replace(spec, caption="")
