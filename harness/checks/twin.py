"""After each step, does tmux agree with a twin that got the same in plain tmux commands?"""

import re
from collections.abc import Iterator

from harness.checks.without_twin import crashed_tmux, under_former_names
from harness.contract.operations import TWIN_CLAUSE
from harness.evidence.facts import (
    EXISTS,
    TMUX,
    Difference,
    differences_from_twin,
    facts_of,
    has_twin,
)
from harness.evidence.findings import Finding, broken, check, held
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View
from harness.model.tmux import ENTITIES
from harness.support.text import first_line, fold

_OWN_CLAUSES = (
    *(TWIN_CLAUSE, "create.effect", "split.effect", "kill.effect"),
    *("resize.effect", "name.exact", "buffer.content"),
)
_FOCUS = ("active pane", "last pane", "current window", "last window")
_MOST_IN_A_TITLE = 3


@check(*_OWN_CLAUSES, "state.unchanged", "readonly.unchanged", "read.residue")
def a_call_does_what_plain_tmux_does(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if not has_twin(call):
            if call.operation.clause == TWIN_CLAUSE and call.twin_after and call.answer.is_done:
                yield Finding(TWIN_CLAUSE, "blocked", call, "tmux and its twin had come apart")
            continue
        if call.answer.status == "silence" or crashed_tmux(view, call):
            continue  # it may be half done, and its silence is already a failure
        if takes_empty_id_for_current(view, call) and call.answer.status == "success":
            continue  # call.refused counts it apart
        is_tried_on_the_twin = call.expect.get("outcome") == "as-tmux"
        if call.declined and is_tried_on_the_twin and "twin_refused" not in call.log:
            continue  # call.accepted has spoken
        found = [each for each in differences_from_twin(call) if not _is_free(call, each)]
        if call.answer.is_done and call.expect.get("outcome") == "refusal":
            found = [each for each in found if not each.was_asked]  # call.refused has spoken
        elif call.answer.is_done and call.operation.clause in _OWN_CLAUSES:
            yield from _effect(view, call, [each for each in found if each.was_asked])
            if "twin_refused" in call.log:
                continue
            found = [each for each in found if not each.was_asked]
        name = f"{call.name} was refused, and yet" if call.declined else f"after {call.name},"
        shape = [each for each in found if not each.is_setting]
        yield _report(view, "state.unchanged", call, name, shape)
        settings = [each for each in found if each.is_setting]
        yield _report(view, clause_for_leftovers(view, call), call, name, settings)


def clause_for_leftovers(view: View, call: Call) -> str:
    if view.is_read_only(call):
        return "readonly.unchanged"
    return "read.residue" if call.operation.kind == "read" else "state.unchanged"


def _is_free(step: Step, difference: Difference) -> bool:
    """Whether plain tmux is no guide in this respect."""
    assert step.before
    if difference.owner == TMUX and not step.before["rows"]:
        # The server started this tmux, with an environment and a configuration of its choice.
        return difference.is_setting and not difference.aspect.startswith("buffer")
    if not isinstance(step, Call):
        return False
    if difference.aspect == "title" and not difference.was_asked:  # a program may set it
        is_typed_in = step.operation.kind == "input" and ("pane", difference.owner) in step.targets
        return is_typed_in or difference.owner in step.fed_panes
    # A port may make a thing and then put the focus back where it was.
    return step.operation.kind == "create" and difference.aspect in ("last window", "last pane")


def _effect(view: View, call: Call, wrong: list[Difference]) -> Iterator[Finding]:
    clause = call.operation.clause
    if refusal := call.log.get("twin_refused"):
        cause = first_line(view.steady(refusal))
        summary = f"{call.name} reported success for what plain tmux refuses: {cause}"
        # A port may make a call harmless where tmux would refuse it, if the scenario allows that.
        if call.expect.get("outcome") == "either" and not differences_from_twin(call):
            yield held(clause, call)
        else:
            yield under_former_names(view, call, broken(clause, call, summary, refusal, "success"))
        return
    name = f"{call.name} reported success, but"
    if call.operation.gives_a_name and "name" in call.args:
        yield _report(view, "name.exact", call, name, [d for d in wrong if d.aspect == "name"])
        wrong = [each for each in wrong if each.aspect != "name"]
    if call.expect.get("short_lived") and (left := call.made("pane")):
        summary = f"{call.name} ran a command that ends at once, and its pane is still there"
        yield broken(clause, call, summary, [], left).judging("short_lived")
    else:
        found = _report(view, clause, call, name, wrong)
        if all(each.aspect in _FOCUS for each in wrong):
            found = found.settled_by(_undeclared_focus(view, call))
        yield found.judging("short_lived") if call.operation.kind == "create" else found


def _undeclared_focus(view: View, call: Call) -> str:
    """The convention that says where the call leaves the focus, if the adapter is silent on it."""
    for name in ("swap_focus", "move_focus"):
        if name in call.operation.variants and name not in view.conventions:
            return name
    return ""


def _report(view: View, clause: str, step: Step, opening: str, found: list[Difference]) -> Finding:
    if not found:
        return held(clause, step)
    said = [_in_words(view, each) for each in found]
    summary = f"{opening} " + "; ".join(fold(each, 120) for each in said[:_MOST_IN_A_TITLE])
    if len(said) > _MOST_IN_A_TITLE:
        summary += "; and more"
    expected = {each.subject: each.expected for each in found}
    actual = {each.subject: each.actual for each in found}
    finding = broken(clause, step, summary, expected, actual).in_detail(sorted(said))
    return under_former_names(view, step, finding, of_settings=found[0].is_setting)


def _in_words(view: View, difference: Difference) -> str:
    """Without a pid or a counter, which a server's own names and an expanded format may hold."""
    if difference.was_asked and isinstance(difference.actual, str):
        is_alike = view.steady(difference.actual) == view.steady(str(difference.expected))
        if is_alike and not difference.is_setting:  # they differ only in their ids
            return view.steady(f"{difference.subject} is not as plain tmux leaves it")
        if difference.aspect in ("name", "title") or difference.is_setting:
            asked = set(re.findall(r"\d+", str(difference.expected)))
            actual = re.sub(r"\d+", lambda n: n[0] if n[0] in asked else "N", difference.actual)
            difference = difference._replace(actual=actual)
    elif difference.is_setting:
        difference = difference._replace(aspect=re.sub(r"\d+", "N", view.steady(difference.aspect)))
    return view.steady(str(difference))


@check("startup.unchanged", "readonly.unchanged")
def other_steps_change_nothing(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step, Call) or not has_twin(step):
            continue
        found = [each for each in differences_from_twin(step) if not _is_free(step, each)]
        if view.starts_a_server(step):
            yield _report(view, "startup.unchanged", step, "when the server started,", found)
        elif "probe" in step.spec and view.is_read_only(step):
            yield _report(view, "readonly.unchanged", step, "after the read-only tools,", found)


@check("lifecycle.borrowed")
def an_exit_takes_nothing_with_it(view: View) -> Iterator[Finding]:
    for step in view.steps:
        leaving = step.spec.get("server")
        if leaving not in ("stop", "visit") or not has_twin(step):
            continue
        found = differences_from_twin(step)
        if leaving == "stop":  # a second instance made nothing
            found = _without_its_own(view, step, found)
        yield _report(view, "lifecycle.borrowed", step, "when the server exited,", found)


def _without_its_own(view: View, step: Step, found: list[Difference]) -> list[Difference]:
    """A server may clear away the sessions and buffers that it made itself."""
    own_ids: set[str] = set()
    own_buffers: set[tuple[str, str]] = set()
    for call in view.calls():
        if call.made("session"):
            own_ids.update(id for entity in ENTITIES for id in call.made(entity))
        if call.before and call.after:
            made = facts_of(call.after).keys() - facts_of(call.before).keys()
            own_buffers |= {key for key in made if key[1].startswith("buffer ")}
    others = [each for each in found if each.owner not in own_ids]
    if step.after and not step.after["rows"]:  # tmux ends with its last session
        return [each for each in others if each.aspect == EXISTS]
    return [each for each in others if each.actual or (each.owner, each.aspect) not in own_buffers]
