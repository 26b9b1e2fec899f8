"""After a call, give the twin its plain form."""

import re

from harness.adapters.replies import Answer
from harness.conductor.stage import Stage
from harness.contract.operations import Operation
from harness.contract.plain import plain_form
from harness.driver.twin import MayEnd
from harness.evidence.effects import shows_its_work
from harness.model.scenario import OperationStep
from harness.model.state import PaneRow, State, configuration_in, new_ids, new_row, rows_with
from harness.model.tmux import Entity
from harness.operations.placement import variants_shown
from harness.support.files import Json

_SHORT_SLEEP = re.compile(r"sleep [0-9]{1,3}(\.[0-9]+)?")


def mirror_call(stage: Stage, operation: Operation, answer: Answer, before: State) -> None:
    """Note the call's plain form, and have the twin do it if it changes tmux.

    Read tmux before calling this, since some of the port's choices show only there.
    """
    step = stage.step
    twin_before = stage.twin
    values = step.args | _left_to_the_port(stage, operation, answer, before)
    if operation.kind == "create" and answer.is_done:
        values = _with_chosen_names(values, operation, answer, new_row(before, stage.state))
    step.plain = plain_form(operation, values)

    # With `as-tmux` the twin gets a refused call too, to show whether plain tmux refuses it.
    tmux_decides = step.spec.expect.outcome == "as-tmux" and answer.status != "silence"
    is_mirrored = operation.changes_tmux and (answer.is_done or tmux_decides)
    if "disturbed_at" in step.observed:
        is_mirrored = _tell_twin_in_order(stage, operation, answer, before)
        stage.update_twin(_may_end(stage, operation, _after_the_change(stage, before)))
        refusal = ""  # of the call or of the change, either of which may find its target gone
    else:
        if is_mirrored:
            stage.tell_twin(step.plain)
        refusal = stage.update_twin(_may_end(stage, operation, before))
    if refusal and is_mirrored:
        step.twin_refused = refusal

    if operation.gives_a_name and "name" in step.args:
        stored = None
        if is_mirrored and not refusal:
            stored = _stored_name(stage, operation, twin_before)
        stage.observe(stored_name=step.args["name"] if stored is None else stored)


def _tell_twin_in_order(stage: Stage, operation: Operation, answer: Answer, before: State) -> bool:
    """Give the twin a disturbed call and its disturbance, in the order that tmux shows.

    An error does not say whether the call was done, so tmux decides that too. Returns whether
    the twin got the call.
    """
    step = stage.step
    assert isinstance(step.spec, OperationStep) and step.spec.disturb
    until_change = before
    if "before_change" in step.observed:
        until_change = stage.recording.states[step.observed["before_change"]]
    since_change = _after_the_change(stage, before)
    pane = step.args.get("pane", "")
    came_first = shows_its_work(operation, pane, before, until_change)
    came_last = shows_its_work(operation, pane, since_change, stage.state)
    stage.observe(had_effect=came_first or came_last)

    actions = step.spec.disturb.actions
    is_mirrored = operation.changes_tmux and (answer.is_done or came_first or came_last)
    # A success that left no trace is one that the change has wiped out, or one with nothing to do.
    call_is_first = came_first or not came_last
    # The twin was ended with tmux, so what came before that is gone from both.
    was_ended = any(action.stop_tmux for action in actions)
    if is_mirrored and call_is_first and not was_ended:
        stage.tell_twin(step.plain)
    for action in actions:
        if action.tmux:
            stage.tell_twin(action.tmux)
    if is_mirrored and not call_is_first:
        stage.tell_twin(step.plain)
    return is_mirrored


def _after_the_change(stage: Stage, before: State) -> State:
    """tmux just after the step's disturbance, or `before` if that changed nothing in it."""
    if "after_change" not in stage.step.observed:
        return before
    index: int = stage.step.observed["after_change"]
    return stage.recording.states[index]


def _left_to_the_port(stage: Stage, operation: Operation, answer: Answer, before: State) -> Json:
    """The values of the plain form that the caller did not choose."""
    args = stage.step.args
    conventions = stage.surface.conventions
    chosen: Json = {}
    shown = variants_shown(operation, args, before, stage.state)
    for name, choices in operation.variants.items():
        # What tmux shows that the port did counts for more than what its adapter declares.
        if shown.get(name) in choices:
            chosen[name] = shown[name]
        elif conventions.get(name) in choices:
            chosen[name] = conventions[name]
    if conventions.get("paste_brackets") == "sent":
        chosen["bracket"] = True
    if isinstance(answer.fields.get("buffer"), str):
        chosen["buffer"] = answer.fields["buffer"]
    chosen |= _size_of_new_session(before, stage.state)
    return {name: value for name, value in chosen.items() if name not in args}


def _size_of_new_session(before: State, after: State) -> Json:
    """The `width` and `height` that a new session was given, which tmux keeps in an option."""
    made = new_ids(before, after, "session")
    if not made:
        return {}
    size = configuration_in(after, made[0]).get("option default-size")
    if not size:
        return {}
    return dict(zip(("width", "height"), size.split("x"), strict=False))


def _with_chosen_names(
    values: Json, operation: Operation, answer: Answer, made: PaneRow | None
) -> Json:
    """The values, with no empty name that the port took for none and left to tmux to choose."""
    if made is None:
        return values
    values = dict(values)
    names_the_window = "window_name" if operation.about == "session" else "name"
    if values.get(names_the_window) == "" and made.window_name:
        del values[names_the_window]
    # The caller has to learn which session it got. reply.facts holds the reply to that name.
    is_reported = "session_name" in answer.fields or "session" in answer.fields
    if operation.about == "session" and values["name"] == "" and is_reported:
        values["name"] = made.session_name
    return values


def _may_end(stage: Stage, operation: Operation, before: State) -> MayEnd:
    """The panes whose programs may have ended during the call, through no fault of the server."""
    step = stage.step
    if isinstance(step.spec, OperationStep) and any(action.tmux for action in step.spec.during):
        return "any"
    panes = [row.pane for row in before.rows if not _stays_by_itself(row, before)]
    if operation.kind == "input" and "pane" in step.args:
        target = step.args["pane"]
        is_in_a_mode = any(row.in_mode for row in rows_with(before, "pane", target))
        # Input may end any program but record-keys, and in a mode it can do anything.
        records_keys = f"keys-{target}" in before.witness
        if not records_keys or is_in_a_mode or step.spec.expect.ended:
            panes.append(target)
    elif "command" in step.args:
        panes.append("new")
        if operation.kind == "change":  # the command is started in the target itself
            panes.append(step.args.get("pane", ""))
    return panes


def _stays_by_itself(row: PaneRow, state: State) -> bool:
    """Whether the pane's program is one that we know runs on. Any other may end at any time."""
    if row.command == "sleep":
        return not any(_SHORT_SLEEP.fullmatch(each.command) for each in state.processes)
    return row.command in ("sh", "cat", "bash")


def _stored_name(stage: Stage, operation: Operation, twin_before: State) -> str | None:
    """How this tmux spells the name when it is handed over correctly; versions differ."""
    entity: Entity = "session" if operation.about == "session" else "window"
    made = new_ids(twin_before, stage.twin, entity)
    id = made[0] if made else stage.step.args.get(entity)
    rows = rows_with(stage.twin, entity, id)
    if not rows:
        return None
    name: str = rows[0].fact(f"{entity}_name")
    return name
