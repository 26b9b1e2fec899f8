"""After each step, does tmux agree with a twin that got the same in plain tmux commands?"""

from collections.abc import Iterator

from harness.checks.differences import findings_on
from harness.checks.without_twin import crashed_tmux
from harness.contract.operations import TWIN_CLAUSE
from harness.evidence.facts import (
    EXISTS,
    TMUX,
    TmuxDifference,
    differences_from_twin,
    facts_of,
    has_twin,
)
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, blocked, broken, check, held
from harness.model.scenario import ProbeStep
from harness.model.tmux import ENTITIES

# The clauses of the operations whose effect is judged by the twin.
_OWN_CLAUSES = (
    TWIN_CLAUSE,
    "create.effect",
    "split.effect",
    "kill.effect",
    "resize.effect",
    "name.exact",
    "buffer.content",
)
_FOCUS = ("active pane", "last pane", "current window", "last window")


@check(*_OWN_CLAUSES, "state.unchanged", "readonly.unchanged", "read.residue")
def a_call_does_what_plain_tmux_does(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if not has_twin(call):
            if call.operation.clause == TWIN_CLAUSE and call.twin_after and call.answer.is_done:
                yield blocked(TWIN_CLAUSE, call, "tmux and its twin had come apart")
            continue
        if call.answer.status == "silence" or crashed_tmux(view, call):
            continue  # it may be half done, and its silence is already a failure
        if takes_empty_id_for_current(view, call) and call.answer.status == "success":
            continue  # call.refused counts it apart
        is_tried_on_the_twin = call.expect.outcome == "as-tmux"
        if call.declined and is_tried_on_the_twin and call.log.twin_refused is None:
            continue  # call.accepted has spoken
        yield from _compare_with_twin(view, call)


def _compare_with_twin(view: View, call: Call) -> Iterator[Finding]:
    found = _binding_differences(call)
    unasked = [each for each in found if not each.was_asked]
    if call.answer.is_done and call.expect.outcome == "refusal":
        found = unasked  # call.refused has spoken of the rest
    elif call.answer.is_done and call.operation.clause in _OWN_CLAUSES:
        yield from _effect(view, call, found)
        if call.log.twin_refused is not None:
            return  # the twin did nothing, so every effect of the call would count again
        found = unasked
    # What is left was not the call's to change.
    shape = [each for each in found if not each.is_setting]
    yield from findings_on("state.unchanged", call, shape, found)
    settings = [each for each in found if each.is_setting]
    yield from findings_on(clause_for_leftovers(view, call), call, settings, found)


def clause_for_leftovers(view: View, call: Call) -> str:
    """The clause that the call breaks if it leaves a setting or a file behind."""
    if view.is_read_only(call):
        return "readonly.unchanged"
    return "read.residue" if call.operation.kind == "read" else "state.unchanged"


def _binding_differences(step: Step) -> list[TmuxDifference]:
    """The step's differences from the twin, without those in which a port may do as it likes."""
    return [each for each in differences_from_twin(step) if not _is_free(step, each)]


def _is_free(step: Step, difference: TmuxDifference) -> bool:
    """Whether plain tmux is no guide in this respect."""
    if difference.owner == TMUX and _had_no_tmux(step):
        # The server started this tmux, with an environment and a configuration of its choice.
        return difference.is_setting and not difference.aspect.startswith("buffer")
    if not isinstance(step, Call):
        return False
    if difference.aspect == "title" and not difference.was_asked:  # a program may set it
        is_typed_in = step.operation.kind == "input" and ("pane", difference.owner) in step.targets
        return is_typed_in or difference.owner in step.fed_panes
    # A port may make a thing and then put the focus back where it was.
    return step.operation.kind == "create" and difference.aspect in ("last window", "last pane")


def _had_no_tmux(step: Step) -> bool:
    """Whether there was no tmux before the step, or a disturbance ended it and left none."""
    assert step.before
    if not step.before.rows:
        return True
    return step.does_during("stop_tmux") and not step.does_during("tmux")


def _effect(view: View, call: Call, differences: list[TmuxDifference]) -> Iterator[Finding]:
    """Judge whether the call made the changes that its plain command made in the twin."""
    clause = call.operation.clause
    if refusal := call.log.twin_refused:
        # A port may make a call harmless where tmux would refuse it, if the scenario allows that.
        if call.expect.outcome == "either" and not differences_from_twin(call):
            yield held(clause, call)
        else:
            yield broken(clause, call, "not-refused", error=refusal)
        return
    wrong = [each for each in differences if each.was_asked]
    if call.operation.gives_a_name and "name" in call.args:
        names = [each for each in wrong if each.aspect == "name"]
        yield from findings_on("name.exact", call, names, differences)
        wrong = [each for each in wrong if each.aspect != "name"]
    if call.expect.short_lived and call.made("pane"):
        yield broken(clause, call, "altered", "command").judging("short_lived")
        return
    only_focus_differs = all(each.aspect in _FOCUS for each in wrong)
    for finding in findings_on(clause, call, wrong, differences):
        if only_focus_differs:
            finding = finding.settled_by(_undeclared_focus(view, call))
        if call.operation.kind == "create":
            finding = finding.judging("short_lived")
        yield finding


def _undeclared_focus(view: View, call: Call) -> str:
    """The convention that says where the call leaves the focus, if the adapter is silent on it."""
    for name in ("swap_focus", "move_focus"):
        if name in call.operation.variants and name not in view.conventions:
            return name
    return ""


@check("startup.unchanged", "readonly.unchanged")
def other_steps_change_nothing(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step, Call) or not has_twin(step):
            continue
        found = _binding_differences(step)
        if view.starts_a_server(step):
            yield from findings_on("startup.unchanged", step, found, found)
        elif isinstance(step.spec, ProbeStep) and view.is_read_only(step):
            yield from findings_on("readonly.unchanged", step, found, found)


@check("lifecycle.borrowed")
def an_exit_takes_nothing_with_it(view: View) -> Iterator[Finding]:
    for step in view.steps:
        leaving = step.server_action
        if leaving not in ("stop", "visit") or not has_twin(step):
            continue
        found = differences_from_twin(step)
        if leaving == "stop":  # a second instance made nothing
            found = _without_its_own(view, step, found)
        yield from findings_on("lifecycle.borrowed", step, found, found)


def _without_its_own(view: View, step: Step, found: list[TmuxDifference]) -> list[TmuxDifference]:
    """A server may clear away the sessions and buffers that it made itself."""
    own_ids: set[str] = set()
    own_buffers: set[str] = set()
    for call in view.calls():
        if call.made("session"):
            for entity in ENTITIES:
                own_ids.update(call.made(entity))
        if call.before and call.after:
            made = facts_of(call.after).keys() - facts_of(call.before).keys()
            own_buffers |= {aspect for _, aspect in made if aspect.startswith("buffer ")}
    others = [each for each in found if each.owner not in own_ids]
    if step.after and not step.after.rows:  # tmux ends with its last session
        return [each for each in others if each.aspect == EXISTS]
    # One of its own buffers may be gone, but may not hold other text.
    return [each for each in others if each.actual or each.aspect not in own_buffers]
