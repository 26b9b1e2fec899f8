"""Is what a reply says readable, about the right thing, and true?"""

import re
from collections.abc import Iterator

from harness.adapters.replies import payload_of
from harness.adapters.selectors import split
from harness.evidence.fields import has_type, may_be_absent
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.keys import Kind
from harness.model.state import PaneRow, State, rows_with
from harness.model.tmux import ENTITIES, TMUX_ID
from harness.model.wire import strings_in, text_of
from harness.support.files import Json

_ABSENT_MEANS = {
    **dict.fromkeys(("active", "window_active", "dead", "attached", "linked", "in_mode"), False),
    **dict.fromkeys(("at_left", "at_right", "at_top", "at_bottom"), False),
    "mode": "",
    "scroll_position": 0,
    **dict.fromkeys(("command", "path", "pid", "tty"), None),
}
_MOVING = ("command", "path", "pid", "tty", "dead")
_ECHOED = {"option", "variable", "value", "buffer", "channel"}
_FOLLOW_THE_PROGRAM = ("cursor_x", "cursor_y", "history_size")


@check("reply.fields")
def mapped_fields_are_there(view: View) -> Iterator[Finding]:
    for call in view.successes():
        schemas = call.operation.result["properties"]
        answer = call.answer
        if view.revision < "2025-06-18" and answer.unread and not (answer.fields or answer.rows):
            yield unsupported("reply.fields", call, "this revision has no structured results")
            continue
        yield held("reply.fields", call)
        for name, selector, found in answer.unread:
            if found:
                yield broken("reply.fields", call, "malformed", name, value=found)
            elif not may_be_absent(name, schemas[name]):
                yield broken("reply.fields", call, "wrong-answer", name, path=split(selector)[0])
        for fields in (answer.fields, *answer.rows):
            for name, value in fields.items():
                if not _fits(schemas[name], value):
                    yield broken("reply.fields", call, "malformed", name, value=value)


def _fits(schema: Json, value: object) -> bool:
    if not has_type(schema, value):
        return False
    return "pattern" not in schema or bool(re.fullmatch(schema["pattern"], str(value)))


def _truth(call: Call) -> State | None:
    gone = call.operation.kind == "remove" or call.does_during("tmux", "stop_tmux")
    return call.before if gone else call.after


def _subject_rows(call: Call) -> list[PaneRow]:
    """The rows of tmux that the reply should be describing."""
    state = _truth(call)
    if call.operation.kind == "create":
        about = call.operation.about
        return [row for id in call.made(about) for row in rows_with(state, about, id)]
    if call.target is None:
        return []
    rows = rows_with(state, *call.target)
    about = call.operation.about
    if rows and ENTITIES.index(about) > ENTITIES.index(call.target[0]):
        return rows_with(state, about, rows[0].fact(about))  # it is named by something inside it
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
        named = [entity for entity in ENTITIES if entity in fields]
        for entity in named:
            right = list(dict.fromkeys(row.id_of(entity) for row in subject))
            yield _names_one_of(call, entity, right)
        facts = {key: value for key, value in fields.items() if key not in named}
        for entity in named:  # the facts are of the pane or the link that the reply names
            subject = [row for row in subject if row.id_of(entity) == fields[entity]] or subject
        yield from _compare(view, call, _with_absent(call, facts, of_rows=False), subject)


def _echoes_the_request(call: Call) -> Iterator[Finding]:
    """With no state to go by, a reply must at least agree with its request."""
    asked: Json = {}
    if call.target and call.operation.kind != "create":
        asked = dict([call.target])
        if call.target[0] == "session" and "session.name" in call.log.values:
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
    earlier = (each.result for each in view.exchanges if each.sent_at < call.exchanges[0].sent_at)
    said = (payload_of(each) or TMUX_ID.findall(text_of(each)) for each in earlier)
    given = set(filter(TMUX_ID.fullmatch, strings_in(list(said))))
    entity, id = call.target
    if id in strings_in(call.exchanges[0].request) and TMUX_ID.fullmatch(id) and id not in given:
        yield broken(
            "reply.subject", call, "wrong-target", entity, expected=sorted(given), actual=id
        )


@check("reply.facts")
def a_reply_repeats_its_arguments_truly(view: View) -> Iterator[Finding]:
    for call in view.successes():
        given = call.args
        if call.operation.does_in_tmux("set-option") and call.log.plain:
            given = {"option": call.log.plain[-2], "value": call.log.plain[-1], **given}
        for key in sorted(call.answer.fields.keys() & given.keys() & _ECHOED):
            said, asked = call.answer.fields[key], given[key]
            yield verdict(
                "reply.facts", call, said == asked, "wrong-answer", key, expected=asked, actual=said
            )


@check("reply.facts")
def rows_are_true(view: View) -> Iterator[Finding]:
    for call in view.successes():
        for fields in call.answer.rows if call.after else []:
            entity = next((each for each in ENTITIES if each in fields), None)
            # A row that tmux does not have at all is the business of reply.ids.
            if entity and (rows := rows_with(call.after, entity, fields[entity])):
                current = [row for row in rows if row.window_active]
                said = _with_absent(call, fields, of_rows=True)
                yield from _compare(view, call, said, current if entity == "session" else rows)


def _with_absent(call: Call, fields: Json, of_rows: bool) -> Json:
    """A mapped flag that a reply leaves out is false, and any other such fact is None."""
    undecodable = {each.name for each in call.answer.unread if each.found}
    said = dict(fields)
    for mapped in call.mapping.calls:
        if (bool(mapped.rows)) == of_rows and (call.answer.fields or call.answer.rows):
            for name in mapped.result.keys() & _ABSENT_MEANS.keys() - undecodable:
                said.setdefault(name, _ABSENT_MEANS[name])
    return said


def _compare(view: View, call: Call, fields: Json, rows: list[PaneRow]) -> Iterator[Finding]:
    """Hold `fields` to whichever row they are closest to: a linked pane has several."""
    comparisons = []
    for each in rows:
        row = _comparable(call, each)
        wrong = [key for key in fields if _differs(view, call, key, fields, row)]
        comparisons.append((wrong, row))
    wrong, row = min(comparisons, key=lambda pair: len(pair[0]))
    # The reply is stale if all that is wrong in it was true before the call.
    kind: Kind = "wrong-answer"
    for earlier in rows_with(call.before, "pane", row["pane"]):
        was = earlier.facts()
        if all(key in was and fields[key] == was[key] for key in wrong):
            kind = "early"
    for key in wrong:
        yield broken("reply.facts", call, kind, key, expected=row[key], actual=fields[key])
    if fields.keys() & row.keys():
        yield held("reply.facts", call)


def _differs(view: View, call: Call, key: str, fields: Json, row: Json) -> bool:
    if key not in row:
        return False
    if fields[key] is None:  # tmux has no value for these on a new or a dead pane
        is_new = not rows_with(call.before, "pane", row["pane"])
        return bool(row[key]) and not is_new and not row.get("dead")
    return row[key] not in (fields[key], view.as_stored(fields[key]))


def _comparable(call: Call, row: PaneRow) -> Json:
    """A row, with what follows from it, and without what may have moved since the reply."""
    state = _truth(call)
    active = (each.pane for each in rows_with(state, "window", row.window) if each.active)
    known: Json = {
        **row.facts(),
        "right": row.left + row.width - 1,
        "bottom": row.top + row.height - 1,
        "active_pane": next(active, None),
    }
    if state and row.pane in state.screens:
        known["history_size"] = len(state.screens[row.pane].history)
    if state and state.attached is not None:
        known["attached"] = row.session in state.attached
    if call.operation.kind == "create":
        known.pop("linked", None)  # tmux 3.4 says that a window is linked while it is making it
    if call.operation.kind != "read":
        for key in _FOLLOW_THE_PROGRAM:
            known.pop(key, None)
    earlier = next(iter(rows_with(call.before, "pane", row.pane)), None)
    for key in _MOVING:
        starting = earlier is None and key in ("command", "path", "dead")
        # The docs site's recorder waits for a new pane's program before it accepts a reply.
        if (starting and row.pid is not None) or (earlier and earlier.fact(key) != row.fact(key)):
            known.pop(key, None)
    if earlier and earlier.pid != row.pid:  # it has just been started again
        for key in ("command", "path", "dead"):
            known.pop(key, None)
    if row.renames_itself:
        del known["window_name"]
    return known


@check("reply.ids")
def every_id_exists(view: View) -> Iterator[Finding]:
    """This reaches the fields, and the tools, that no adapter maps."""
    for step in view.steps:
        if not step.before or not step.after or step.spec.expect.short_lived:
            continue
        rows = step.before.rows + step.after.rows
        real = {row.id_of(entity) for row in rows for entity in ENTITIES}
        for exchange in step.exchanges:
            if exchange.tool and exchange.succeeded:
                said = set(filter(TMUX_ID.fullmatch, strings_in(payload_of(exchange.result))))
                said -= set(strings_in(exchange.request))
                invented = sorted(said - real)
                if invented:
                    yield broken(
                        "reply.ids",
                        exchange,
                        "wrong-answer",
                        expected=sorted(real),
                        actual=invented,
                    )
                elif said:
                    yield held("reply.ids", exchange)
