"""After a call, give the twin its plain form."""

import re

from harness.adapters.replies import Answer
from harness.conductor.stage import Stage
from harness.contract.operations import Operation
from harness.contract.plain import plain_form
from harness.driver.twin import MayEnd
from harness.model.scenario import OperationStep
from harness.model.state import PaneRow, State, configuration_in, new_ids, new_row, rows_with
from harness.model.tmux import Entity
from harness.operations.placement import variants_shown
from harness.support.files import Json

_SHORT_SLEEP = re.compile(r"sleep [0-9]{1,3}(\.[0-9]+)?")


def mirror_call(stage: Stage, operation: Operation, answer: Answer, before: State) -> None:
    """tmux has been read already, since some choices of the port show only there."""
    step, twin_before = stage.step, stage.twin
    args = step.args
    values = args | _left_to_the_port(stage, operation, answer, before)
    if operation.kind == "create" and answer.is_done:
        values = _with_chosen_names(values, operation, answer, new_row(before, stage.state))
    step.plain = plain_form(operation, values)
    is_mirrored = operation.changes_tmux and answer.is_done
    # The twin is asked whether plain tmux would have refused it too.
    if step.spec.expect.outcome == "as-tmux" and answer.status != "silence":
        is_mirrored = operation.changes_tmux
    if is_mirrored:
        stage.tell_twin(step.plain)
    refusal = stage.update_twin(_may_end(stage, operation, before))
    if refusal and is_mirrored:
        step.twin_refused = refusal
    if operation.gives_a_name and "name" in args:
        stored = (
            _stored_name(stage, operation, twin_before) if is_mirrored and not refusal else None
        )
        stage.observe(stored_name=args["name"] if stored is None else stored)


def _left_to_the_port(stage: Stage, operation: Operation, answer: Answer, before: State) -> Json:
    """The values of the plain form that the caller did not choose."""
    chosen: Json = {}
    shown = variants_shown(operation, stage.step.args, before, stage.state)
    for name, choices in operation.variants.items():
        for choice in (stage.surface.conventions.get(name), shown.get(name)):
            if choice in choices:
                chosen[name] = choice
    if stage.surface.conventions.get("paste_brackets") == "sent":
        chosen["bracket"] = stage.step.args.get("bracket", True)
    if isinstance(answer.fields.get("buffer"), str) and "buffer" not in stage.step.args:
        chosen["buffer"] = answer.fields["buffer"]
    for session in new_ids(before, stage.state, "session")[:1]:
        size = configuration_in(stage.state, session).get("option default-size")
        for side, cells in zip(("width", "height"), size.split("x") if size else (), strict=False):
            if side not in stage.step.args:
                chosen[side] = cells
    return chosen


def _with_chosen_names(
    values: Json, operation: Operation, answer: Answer, made: PaneRow | None
) -> Json:
    """A port may take an empty name for none, and let tmux choose."""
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
    step = stage.step
    if isinstance(step.spec, OperationStep) and any(action.tmux for action in step.spec.during):
        return "any"
    panes = [row.pane for row in before.rows if not _stays_by_itself(row, before)]
    if operation.kind == "input" and "pane" in step.args:
        target = step.args["pane"]
        is_in_a_mode = any(row.in_mode for row in rows_with(before, "pane", target))
        should_end = step.spec.expect.ended
        if f"keys-{target}" not in before.witness or is_in_a_mode or should_end:
            panes.append(target)
    elif "command" in step.args:
        panes += ["new", step.args.get("pane", "")] if operation.kind == "change" else ["new"]
    return panes


def _stays_by_itself(row: PaneRow, state: State) -> bool:
    """Any other program, typed earlier or started with its pane, may end at any time."""
    if row.command == "sleep":
        return not any(_SHORT_SLEEP.fullmatch(each.command) for each in state.processes)
    return row.command in ("sh", "cat", "bash")


def _stored_name(stage: Stage, operation: Operation, twin_before: State) -> str | None:
    """How this tmux spells the name when it is handed over correctly; versions differ."""
    entity: Entity = "session" if operation.about == "session" else "window"
    made = new_ids(twin_before, stage.twin, entity)
    for row in rows_with(stage.twin, entity, made[0] if made else stage.step.args.get(entity)):
        return row.session_name if entity == "session" else row.window_name
    return None
