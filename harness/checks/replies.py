"""Is what a reply says readable, about the right thing, and true?"""

import re
from collections.abc import Iterator

from harness.adapters.replies import payload_of
from harness.adapters.selectors import split
from harness.evidence.facts import ids_in
from harness.evidence.fields import has_type, may_be_absent
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.keys import Kind
from harness.model.state import PaneRow, State, rows_with
from harness.model.tmux import ENTITIES, TMUX_ID, Entity
from harness.model.wire import strings_in, text_of
from harness.operations.details import is_true_of
from harness.support.files import Json

# What a reply says of a fact that the adapter maps, by leaving it out.
_ABSENT_MEANS = {
    "active": False,
    "window_active": False,
    "dead": False,
    "attached": False,
    "linked": False,
    "in_mode": False,
    "at_left": False,
    "at_right": False,
    "at_top": False,
    "at_bottom": False,
    "mode": "",
    "scroll_position": 0,
    "command": None,
    "path": None,
    "pid": None,
    "tty": None,
}
# Arguments that a reply may repeat under the same name.
_ECHOED = {"option", "variable", "value", "buffer", "channel", "name"}
# Facts that can change by themselves, between the reply and our reading of tmux.
_FACTS_OF_THE_PROCESS = ("command", "path", "pid", "tty", "dead")
_FACTS_OF_A_START = ("command", "path", "dead")
_FACTS_OF_THE_OUTPUT = ("cursor_x", "cursor_y", "history_size")


@check("reply.fields")
def mapped_fields_are_there(view: View) -> Iterator[Finding]:
    for call in view.successes():
        schemas = call.operation.result["properties"]
        answer = call.answer
        nothing_was_read = answer.unread and not answer.fields and not answer.rows
        if view.revision < "2025-06-18" and nothing_was_read:
            yield unsupported("reply.fields", call, "this revision has no structured results")
            continue
        yield held("reply.fields", call)
        for name, selector, found in answer.unread:
            if found:
                yield broken("reply.fields", call, "malformed", name, value=found)
            elif not may_be_absent(name, call.operation):
                yield broken("reply.fields", call, "wrong-answer", name, path=split(selector)[0])
        for fields in (answer.fields, *answer.rows):
            for name, value in fields.items():
                if not _fits(schemas[name], value):
                    yield broken("reply.fields", call, "malformed", name, value=value)


def _fits(schema: Json, value: object) -> bool:
    if not has_type(schema, value):
        return False
    return "pattern" not in schema or bool(re.fullmatch(schema["pattern"], str(value)))


def _described_state(call: Call) -> State | None:
    """The state that the reply is about: the one before the call, if its subject may be gone."""
    if call.operation.kind == "remove" or call.does_during("tmux", "stop_tmux"):
        return call.before
    return call.after


def _subject_rows(call: Call) -> list[PaneRow]:
    """The rows of tmux that the reply should be describing."""
    state = _described_state(call)
    about = call.operation.about
    if call.operation.kind == "create":
        rows = []
        for id in call.made(about):
            rows += rows_with(state, about, id)
        return rows
    if call.target is None:
        return []
    rows = call.target_rows(state)
    # The request may name its subject by something inside it, such as a window by a pane.
    if rows and ENTITIES.index(about) > ENTITIES.index(call.target[0]):
        return rows_with(state, about, rows[0].id_of(about))
    return rows


@check("reply.subject", "reply.facts")
def reply_describes_its_subject(view: View) -> Iterator[Finding]:
    for call in view.successes():
        fields = call.answer.fields
        subject = _subject_rows(call)
        if not subject:
            yield from _echoes_the_request(call)
            yield from _reaches_what_a_reply_gave(view, call)
            continue
        named = _entities_named_in(fields)
        for entity in named:
            right = list(dict.fromkeys(row.id_of(entity) for row in subject))
            yield _names_one_of(call, entity, right)
        # The other fields are facts about the pane or the link that the reply names.
        for entity in named:
            matching = [row for row in subject if row.id_of(entity) == fields[entity]]
            if matching:
                subject = matching
        facts = {key: value for key, value in fields.items() if key not in named}
        yield from _compare(view, call, _with_absent(call, facts, of_rows=False), subject)


def _entities_named_in(fields: Json) -> list[Entity]:
    """The kinds of thing whose id is among the fields, the smallest first."""
    return [entity for entity in ENTITIES if entity in fields]


def _echoes_the_request(call: Call) -> Iterator[Finding]:
    """With no state to go by, a reply must at least agree with its request."""
    asked: Json = {}
    if call.target and call.operation.kind != "create":
        entity, id = call.target
        asked[entity] = id
        if entity == "session" and "session.name" in call.log.values:
            asked["session_name"] = call.log.values["session.name"]
    if call.operation.gives_a_name and call.operation.about == "session":
        asked["session_name"] = call.name_as_stored
    for field in sorted(asked.keys() & call.answer.fields.keys()):
        yield _names_one_of(call, field, [asked[field]])


def _names_one_of(call: Call, field: str, right: list[str]) -> Finding:
    said = call.answer.fields[field]
    if said in right:
        return held("reply.subject", call)
    return broken("reply.subject", call, "wrong-answer", field, expected=right, actual=said)


def _reaches_what_a_reply_gave(view: View, call: Call) -> Iterator[Finding]:
    """With no state, a call that succeeds shows its target to be real; a reply had to give it."""
    if view.recording.states or not call.target or not call.exchanges:
        return
    first = call.exchanges[0]
    given: set[str] = set()
    for earlier in view.exchanges:
        if earlier.sent_at < first.sent_at:
            said = payload_of(earlier.result) or TMUX_ID.findall(text_of(earlier.result))
            given |= _ids_among(said)
    entity, id = call.target
    if id in _ids_among(first.request) and id not in given:
        yield broken(
            "reply.subject", call, "wrong-target", entity, expected=sorted(given), actual=id
        )


def _ids_among(value: object) -> set[str]:
    """The strings in some JSON that have the form of a tmux id."""
    return {text for text in strings_in(value) if TMUX_ID.fullmatch(text)}


@check("reply.facts")
def a_reply_repeats_its_arguments_truly(view: View) -> Iterator[Finding]:
    for call in view.successes():
        given = call.args
        if call.operation.does_in_tmux("set-option") and call.log.plain:
            # The plain command ends with the option and its value, which the call may only imply.
            given = {"option": call.log.plain[-2], "value": call.log.plain[-1], **given}
        for key in sorted(call.answer.fields.keys() & given.keys() & _ECHOED):
            said = call.answer.fields[key]
            asked = given[key]
            yield verdict(
                "reply.facts", call, said == asked, "wrong-answer", key, expected=asked, actual=said
            )


@check("reply.facts")
def rows_are_true(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if call.operation.is_batch:
            continue  # batch.rows judges its rows, which are about calls
        for fields in call.answer.rows:
            named = _entities_named_in(fields)
            if not named:
                continue
            entity = named[0]
            rows = rows_with(call.after, entity, fields[entity])
            if not rows:
                continue  # a row that tmux does not have at all is the business of reply.ids
            if entity == "session":  # what it says of a window is about the current one
                rows = [row for row in rows if row.window_active]
            yield from _compare(view, call, _with_absent(call, fields, of_rows=True), rows)


def _with_absent(call: Call, fields: Json, of_rows: bool) -> Json:
    """The fields, and what the reply says by leaving out a fact that the adapter maps."""
    said = dict(fields)
    if not call.answer.fields and not call.answer.rows:
        return said
    undecodable = {each.name for each in call.answer.unread if each.found}
    for mapped in call.mapping.calls:
        if bool(mapped.rows) != of_rows:
            continue
        for name in mapped.result.keys() & (_ABSENT_MEANS.keys() - undecodable):
            said.setdefault(name, _ABSENT_MEANS[name])
    return said


def _compare(view: View, call: Call, fields: Json, rows: list[PaneRow]) -> Iterator[Finding]:
    """Hold `fields` to whichever row they are closest to: a linked pane has several."""
    candidates = [_steady_facts(call, row) for row in rows]
    truth = min(candidates, key=lambda facts: len(_wrong_fields(view, call, fields, facts)))
    wrong = _wrong_fields(view, call, fields, truth)
    # The reply is stale if all that is wrong in it was true before the call.
    kind: Kind = "wrong-answer"
    for earlier in rows_with(call.before, "pane", truth["pane"]):
        was = earlier.facts()
        if all(key in was and fields[key] == was[key] for key in wrong):
            kind = "early"
    for key in wrong:
        yield broken("reply.facts", call, kind, key, expected=truth[key], actual=fields[key])
    if fields.keys() & truth.keys():
        yield held("reply.facts", call)


def _wrong_fields(view: View, call: Call, fields: Json, truth: Json) -> list[str]:
    """The names of the fields that `truth` contradicts."""
    wrong = []
    for key, said in fields.items():
        if key not in truth:
            continue
        if said is None:
            # tmux has no value for these facts on a new or a dead pane.
            is_new = not rows_with(call.before, "pane", truth["pane"])
            if truth[key] and not is_new and not truth.get("dead"):
                wrong.append(key)
        elif truth[key] not in (said, view.as_stored(said)):
            wrong.append(key)
    return wrong


def _steady_facts(call: Call, row: PaneRow) -> Json:
    """The facts of a row that a reply can be held to."""
    facts = row.facts() | _derived_facts(_described_state(call), row)
    for key in _unsteady_facts(call, row):
        facts.pop(key, None)
    return facts


def _derived_facts(state: State | None, row: PaneRow) -> Json:
    """What a reply may say of a row, and follows from the row or from the rest of the state."""
    active = [each.pane for each in rows_with(state, "window", row.window) if each.active]
    facts: Json = {
        "right": row.left + row.width - 1,
        "bottom": row.top + row.height - 1,
        "active_pane": active[0] if active else None,
    }
    if state and row.pane in state.screens:
        facts["history_size"] = len(state.screens[row.pane].history)
    if state and state.attached is not None:
        facts["attached"] = row.session in state.attached
    return facts


def _unsteady_facts(call: Call, row: PaneRow) -> list[str]:
    """The names of the facts that may have changed between the reply and our reading."""
    unsteady: list[str] = []
    if call.operation.kind == "create":
        unsteady.append("linked")  # tmux 3.4 says that a window is linked while it is making it
    if call.operation.kind != "read":
        unsteady += _FACTS_OF_THE_OUTPUT
    if row.renames_itself:
        unsteady.append("window_name")
    earlier_rows = rows_with(call.before, "pane", row.pane)
    if earlier_rows:
        earlier = earlier_rows[0]
        unsteady += [key for key in _FACTS_OF_THE_PROCESS if earlier.fact(key) != row.fact(key)]
        if earlier.pid != row.pid:  # it has just been started again
            unsteady += _FACTS_OF_A_START
    elif row.pid is not None:
        # A new pane's program may still be starting. Only the docs site's rows have no pid, and
        # its recorder waits for the program before it accepts a reply.
        unsteady += _FACTS_OF_A_START
    return unsteady


@check("reply.ids")
def every_id_exists(view: View) -> Iterator[Finding]:
    """This reaches the fields, and the tools, that no adapter maps."""
    for step in view.steps:
        if not step.before or not step.after or step.expect.short_lived:
            continue
        real = ids_in(step.before.rows + step.after.rows)
        for exchange in step.exchanges:
            if not exchange.tool or not exchange.succeeded:
                continue
            if exchange.label == "spoilt":
                continue  # what it made may have gone again before tmux was read
            # A reply may repeat an id that we gave it, even one that does not exist.
            said = _ids_among(payload_of(exchange.result)) - _ids_among(exchange.request)
            if invented := sorted(said - real):
                yield broken(
                    "reply.ids", exchange, "wrong-answer", expected=sorted(real), actual=invented
                )
            elif said:
                yield held("reply.ids", exchange)


@check("reply.facts")
def only_the_servers_own_pane_is_the_caller(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if not call.maps("caller") or not view.live:
            continue
        own_pane = _pane_of_the_server(view, call)
        for fields in (call.answer.fields, *call.answer.rows):
            if "pane" in fields:
                wanted = fields["pane"] == own_pane
                yield is_true_of(call, "caller", wanted, fields.get("caller", False))


def _pane_of_the_server(view: View, call: Call) -> str | None:
    """The pane of this tmux in which the server that took the call was told that it runs."""
    for server in view.servers:
        env = server.log.env
        socket, _, _ = (env.get("TMUX") or "").partition(",")
        if call.exchanges[0] in server.exchanges and socket == view.recording.places["socket"]:
            return env.get("TMUX_PANE")
    return None
