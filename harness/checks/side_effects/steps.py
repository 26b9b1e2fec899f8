"""Which steps are judged for their side effects, and under which clause."""

from collections.abc import Iterator

from harness.checks.without_twin import crashed_tmux
from harness.evidence.facts import has_twin
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View
from harness.model.scenario import ProbeStep
from harness.model.state import State


def judged_steps(view: View) -> Iterator[tuple[Step, State, State]]:
    """Each step whose side effects are judged, with the states before and after it."""
    for step in view.steps:
        if has_twin(step) and step.before and step.after and _is_judged(view, step):
            yield step, step.before, step.after


def _is_judged(view: View, step: Step) -> bool:
    if isinstance(step, Call):
        is_excused = takes_empty_id_for_current(view, step) or crashed_tmux(view, step)
        return step.answer.status != "silence" and not is_excused
    if step.server_action == "start":
        return view.starts_a_server(step)
    if step.server_action:
        return True
    return isinstance(step.spec, ProbeStep) and view.is_read_only(step)


def clause_for_side_effects(step: Step) -> str:
    if isinstance(step, Call):
        return "state.unchanged"
    if step.server_action == "start":
        return "startup.unchanged"
    if step.server_action:
        return "lifecycle.borrowed"
    return "readonly.unchanged"


def may_be_under_way(step: Step) -> bool:
    """Whether the step is a call whose work may still be going on when tmux is read."""
    if not isinstance(step, Call):
        return bool(step.observed.spoilt)  # some of those are given up on
    gave_up = step.expect.timed_out or step.answer.fields.get("timed_out") or step.expect.ended
    return bool(gave_up) or step.abandoned or step.does_during("cancel", "stop_tmux")
