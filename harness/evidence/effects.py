"""Did a call have its effect, though it was refused or disturbed?"""

from harness.contract.operations import Operation
from harness.evidence.facts import Facts, differences_from_twin, facts_of, has_twin
from harness.evidence.view import Call, View
from harness.model.scenario import RestartStep
from harness.model.state import State, rows_with, screen_in, witnessed_in


def effect_of_refused(call: Call) -> str:
    """What shows that it did, as a name for a finding's aspect. Empty if nothing does."""
    if call.operation.kind == "read" or not call.before or not call.after:
        return ""
    # tmux ended with the command in its hands, so the server cannot know what came of it.
    if call.spec.disturb and call.spec.disturb.at and call.does_during("stop_tmux"):
        return "unknown"
    # The harness changed tmux during this call, and so had to tell the two changes apart itself.
    if call.observed.had_effect is not None:
        return "effect" if call.observed.had_effect else ""
    if call.operation.clause == "run.output":
        return "command" if _command_ran(call) else ""
    for name, text in call.after.witness.items():
        if name.startswith("keys-") and text != (witnessed_in(call.before, name) or ""):
            return "keys"
    # The twin is given what the harness does, and never a call that was refused.
    if has_twin(call) and any(each.was_changed for each in differences_from_twin(call)):
        return "tmux"
    return ""


def _command_ran(call: Call) -> bool:
    """The pane's text cannot tell: a server may type only to learn that it has to fail."""
    assert call.before and call.after
    if witnessed_in(call.before, "args") != witnessed_in(call.after, "args"):
        return True
    earlier = {process.pid for process in call.before.processes}
    for process in call.after.processes:
        is_new = process.owner == "pane" and process.pid not in earlier
        if is_new and process.command and process.command in call.args["command"]:
            return True
    # The harness goes on to its next action when it sees the command's process, or the reply.
    events = call.observed.events_at
    reply = call.exchanges[-1].reply_line
    if call.does_during("await_process") and events and reply and reply.at is not None:
        return events[0] < reply.at
    return False


def target_that_went_for_good(view: View, call: Call) -> str:
    """The id of a target that this tmux had and has lost, or "". tmux never uses an id again."""
    if call.spec.address or not call.before or not call.before.rows:
        return ""  # a name may be given again, and so may any id by the next tmux
    for entity, id in call.targets:
        if rows_with(call.before, entity, id):
            is_same_tmux = call.after and call.after.rows and not call.does_during("stop_tmux")
            if is_same_tmux and not rows_with(call.after, entity, id):
                return id
            continue
        for step in reversed(view.steps[: call.index]):
            if isinstance(step.spec, RestartStep) or not step.before or not step.before.rows:
                break
            if rows_with(step.before, entity, id):
                return id
    return ""


def shows_its_work(operation: Operation, pane: str, before: State, after: State) -> bool:
    """Whether it shows between the two. A server's means, such as a buffer, do not count."""
    if operation.kind == "read":
        return False
    if before.witness != after.witness:
        return True
    if operation.changes_text and screen_in(before, pane) != screen_in(after, pane):
        return True
    return operation.changes_tmux and _facts(operation, before) != _facts(operation, after)


def _facts(operation: Operation, state: State) -> Facts:
    facts = facts_of(state)
    if operation.does_in_tmux("set-buffer") or operation.does_in_tmux("delete-buffer"):
        return facts
    return {key: value for key, value in facts.items() if not key[1].startswith("buffer ")}
