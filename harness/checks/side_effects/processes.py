"""Did a call leave a process or a tmux client behind, or leak more with every repeat?"""

from collections import defaultdict
from collections.abc import Iterator

from harness.checks.lifecycle import is_a_tmux_client
from harness.checks.side_effects.steps import judged_steps, may_be_under_way
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, broken, check, declared, held, verdict
from harness.model.scenario import ProbeStep
from harness.model.state import State, helpers_in

_CALLS_THAT_SHOW_A_LEAK = 5


@check("process.residue")
def nothing_is_left_running(view: View) -> Iterator[Finding]:
    has_reported_a_client = False
    for step, before, after in judged_steps(view):
        if step.server_action or step.observed.release:
            continue  # the lifecycle's clauses judge these
        if step.does_during("tmux") or may_be_under_way(step):
            continue
        if isinstance(step.spec, ProbeStep) and step.spec.probe.startswith("policy."):
            continue  # it starts more servers, and each may have a launcher or a worker
        left = _new_helpers(step, before, after)
        clients = _new_clients(before, after, left)
        observers = view.observers_among(step)
        if clients <= 0:
            yield verdict("process.residue", step, not left, "left-behind", "process", left=left)
        elif clients <= len(observers):
            # It is said where a scenario is about it, so that it marks no other cell.
            if view.recording.cell.scenario.startswith("readonly/"):
                yield declared("process.residue", step, "keeps_observer", observers[0])
        elif not has_reported_a_client:  # process.leak tells if they pile up
            has_reported_a_client = True
            found = broken("process.residue", step, "left-behind", "tmux client")
            if not observers:
                found = found.settled_by("the tool under keeps_observer")
            yield found


def _new_helpers(step: Step, before: State, after: State) -> list[str]:
    """The commands of the processes that the step left running outside the panes."""
    if isinstance(step, Call) and step.operation.does_in_tmux("pipe-pane"):
        return []  # a pipe is a process that is meant to stay
    already_running = len(helpers_in(before))
    return [helper.command for helper in helpers_in(after)[already_running:]]


def _new_clients(before: State, after: State, new_helpers: list[str]) -> int:
    assert before.clients is not None and after.clients is not None
    listed = after.clients - before.clients
    # tmux does not list a client that waits on a channel, since it is attached to no session.
    if listed <= 0 and new_helpers and all(is_a_tmux_client(each) for each in new_helpers):
        return len(new_helpers)
    return listed


@check("process.leak")
def repeated_calls_leak_nothing(view: View) -> Iterator[Finding]:
    """One call may open what later ones reuse. A leak grows with every call."""
    by_operation: dict[str, list[Call]] = defaultdict(list)
    for call in view.calls():
        was_counted = call.before and call.after and call.after.descriptors is not None
        if was_counted and not may_be_under_way(call):
            by_operation[call.name].append(call)
    for calls in by_operation.values():
        if len(calls) < _CALLS_THAT_SHOW_A_LEAK:
            continue
        last_call = calls[-1]
        yield held("process.leak", last_call)
        at_start, at_end = _resources(calls[0].before), _resources(last_call.after)
        # The first of those calls may be the one that opens something for good.
        later_calls = calls[-(_CALLS_THAT_SHOW_A_LEAK - 1) :]
        for kind in sorted(at_end):
            # What each call rightly keeps for its own target goes with that target.
            piles_up = at_end[kind] > _resources(calls[0].after)[kind]
            if piles_up and all(_grew(call, kind) for call in later_calls):
                yield broken(
                    "process.leak",
                    last_call,
                    "left-behind",
                    kind,
                    expected=at_start[kind],
                    actual=at_end[kind],
                )


def _grew(call: Call, kind: str) -> bool:
    return _resources(call.after)[kind] > _resources(call.before)[kind]


def _resources(state: State | None) -> dict[str, int]:
    """How many the server holds of each thing that it could leak."""
    assert state and state.descriptors is not None and state.zombies is not None
    return {
        "open descriptors": state.descriptors,
        "zombie processes": state.zombies,
        "processes": len(helpers_in(state)),
    }
