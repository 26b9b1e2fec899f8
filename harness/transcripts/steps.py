"""The steps and the wire that the conductor would have recorded for a transcript's calls."""

import json
from typing import Any

from msgspec.structs import replace

from harness.adapters.replies import read_answer
from harness.adapters.requests import placeholders_in
from harness.contract.operations import operations
from harness.model.recording import Line, ServerLog, StepLog
from harness.model.scenario import OperationStep, ScenarioStep, ShownStep, operation_of
from harness.model.state import State
from harness.model.tmux import ENTITIES
from harness.model.wire import Conversation
from harness.support.files import Json
from harness.transcripts.matching import Match, Reading

_RESULT_KEYS = ("content", "structuredContent", "isError")


class StepBuilder:
    """Turns a reading of a transcript into the parts of a recording.

    Call `build` once, and then take `steps`, `states` and `server`.
    """

    def __init__(self, reading: Reading, calls: list[Json], states: list[State | None]) -> None:
        """`states` has tmux before the first call, and then after each."""
        self.steps: list[StepLog] = []
        self.states: list[State] = []
        self.server = Conversation(
            ServerLog(command=[], env={}, client="", wire=[], stderr="", exit_status=None)
        )
        self._reading = reading
        self._calls = calls
        self._stored_states = states
        self._replied: list[Json] = []  # the fields and rows of the replies so far
        self._named: dict[str, Json] = {}  # the ids behind each `as` of the scenario

    def build(self, schemas_by_tool: Json) -> None:
        if schemas_by_tool:
            tools = [{**schemas, "name": name} for name, schemas in schemas_by_tool.items()]
            self._add_exchange("tools/list", {}, {"tools": tools}, label="opening")
        at_start = self._stored_states[0]
        if at_start and at_start.rows:
            self._add_step(ShownStep(caption="tmux was running before the first call."), range(0))
        match_by_start = {match.calls.start: match for match in self._reading.matches}
        for index in range(len(self._calls)):
            this_call = range(index, index + 1)
            if index in match_by_start:
                self._add_operation(match_by_start[index])
            elif self._reading.is_free(this_call):
                self._add_unjudged(this_call)
        for spec in self._reading.unshown:
            self._add_missing(spec)

    def _add_operation(self, match: Match) -> None:
        ids = self._target_ids(match)
        values = {f"{entity}.id": ids[entity] for entity in ENTITIES if entity in ids}
        values |= match.values
        target = _target_of(match.spec.op)
        lacks_its_target = target is not None and target not in ids
        if lacks_its_target or not self._selector_placeholders(match) <= values.keys():
            # Nothing in the file says what the call was about.
            self._add_unjudged(match.calls)
            if not match.lookup:
                self._reading.unshown.append(match.spec)
            return

        caption = self._calls[match.calls.start].get("caption", match.spec.caption)
        step = self._add_step(replace(match.spec, caption=caption), match.calls)
        step.lookup = match.lookup
        step.values = values
        step.args = {key: value for key, value in values.items() if "." not in key}
        if target:
            step.args[target] = ids[target]
        for part, index in enumerate(match.calls):
            self._add_call(index, part)

        # A later call may be about something that this one made or listed.
        exchanges = self.server.exchanges[-len(match.calls) :]
        answer = read_answer(self._reading.surface, match.spec.op, exchanges, values)
        self._replied += [answer.fields, *answer.rows]
        if match.spec.name:
            self._named[match.spec.name] = self._new_pane_ids(match) or _ids_in(answer.fields)

    def _add_unjudged(self, calls: range) -> None:
        """Add calls that stand for no operation. Only the checks of every reply look at them."""
        self._add_step(ShownStep(caption=self._calls[calls.start].get("caption", "")), calls)
        for index in calls:
            self._add_call(index)

    def _add_missing(self, spec: ScenarioStep) -> None:
        what = operation_of(spec) or "the server's exit"
        reason = f"the transcript does not show {what}, as the adapter maps it"
        # Our caption would say that the step happened.
        uncaptioned = replace(spec, caption="")
        self.steps.append(StepLog(spec=uncaptioned, status="unsupported", reason=reason))

    def _add_step(self, spec: ScenarioStep, calls: range) -> StepLog:
        step = StepLog(spec=spec, status="done")
        step.before = self._index_of(self._stored_states[calls.start])
        step.after = self._index_of(self._stored_states[calls.stop])
        self.steps.append(step)
        return step

    def _index_of(self, state: State | None) -> int | None:
        """The state's place in `states`, to which it is added if it is new."""
        if state is None:
            return None
        if state not in self.states:
            self.states.append(state)
        return self.states.index(state)

    def _add_call(self, index: int, part: int | None = None) -> None:
        """Put one of the transcript's calls on the wire, as a part of the latest step."""
        call = self._calls[index]
        params = {"name": call["tool"], "arguments": call["arguments"]}
        result = {key: call[key] for key in _RESULT_KEYS if key in call}
        self._add_exchange("tools/call", params, result, step=len(self.steps) - 1, part=part)

    def _add_exchange(self, method: str, params: Json, result: Json, **notes: Any) -> None:
        """`notes` are the conductor's fields of the request's Line."""
        head = {"jsonrpc": "2.0", "id": len(self.server.exchanges) + 1}
        request = json.dumps({**head, "method": method, "params": params}, ensure_ascii=False)
        reply = json.dumps({**head, "result": result}, ensure_ascii=False)
        self.server.log.wire += [
            Line(speaker="client", text=request, **notes),
            Line(speaker="server", text=reply),
        ]
        self.server.catch_up()

    def _selector_placeholders(self, match: Match) -> set[str]:
        """The values without which the rows of the operation's replies cannot be found."""
        selectors = []
        for call in self._reading.surface.operations[match.spec.op].calls:
            selectors += [call.rows, call.within]
        return placeholders_in(selectors)

    def _new_pane_ids(self, match: Match) -> Json:
        """The ids of the pane that the calls made, if the transcript's states show one."""
        before = self._stored_states[match.calls.start]
        after = self._stored_states[match.calls.stop]
        if before is None or after is None:
            return {}
        old_panes = {row.pane for row in before.rows}
        for row in after.rows:
            if row.pane not in old_panes:
                return _ids_in(row.facts())
        return {}

    def _target_ids(self, match: Match) -> Json:
        """The pane, window and session that the calls are about, as far as can be told.

        The request says it best. The scenario's reference adds to that, unless the two disagree.
        """
        before = self._stored_states[match.calls.start]
        known_rows = [row.facts() for row in before.rows] if before else self._replied
        requested = _requested_ids(match.values, known_rows)
        referred = self._referred_ids(match.spec)
        for entity, id in requested.items():
            if referred.get(entity, id) != id:
                return _with_related_ids(requested, known_rows)
        # This also keeps what we learn here for the next step that has the same reference.
        referred |= _with_related_ids(referred | requested, known_rows)
        return dict(referred)

    def _referred_ids(self, spec: OperationStep) -> Json:
        """The entry of `_named` for the earlier step that this one names as its target."""
        for entity in ENTITIES:
            if reference := spec.args.get(entity):
                return self._named.setdefault(reference, {})
        return {}


def _target_of(operation: str) -> str | None:
    """Which of a pane, a window and a session the operation requires, if any."""
    for entity in ENTITIES:
        if entity in operations()[operation].arguments["required"]:
            return entity
    return None


def _requested_ids(values: Json, known_rows: list[Json]) -> Json:
    """The ids that a request gave, by entity."""
    ids: Json = {}
    for entity in ENTITIES:
        if f"{entity}.id" in values:
            ids[entity] = values[f"{entity}.id"]
    name = values.get("session.name")
    if name is not None and "session" not in ids:
        ids["session"] = _session_named(name, known_rows)
    return ids


def _session_named(name: str, known_rows: list[Json]) -> str:
    """The session's id, or its name if no row gives the id."""
    for row in known_rows:
        if name in (row.get("session_name"), row.get("session")):
            return str(_ids_in(row).get("session", name))
    return name


def _with_related_ids(ids: Json, known_rows: list[Json]) -> Json:
    """The ids, with those that stand in a row with one of them, such as a pane's window."""
    for entity in ENTITIES:  # the innermost first, because a pane's own row says most
        for row in map(_ids_in, known_rows):
            if entity in ids and row.get(entity) == ids[entity]:
                ids = row | ids
    return ids


def _ids_in(row: Json) -> Json:
    return {entity: row[entity] for entity in ENTITIES if isinstance(row.get(entity), str)}
