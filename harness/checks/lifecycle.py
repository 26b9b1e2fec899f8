"""Start-up, cancellation and shutdown: nothing hangs, leaks or takes others with it."""

from collections.abc import Iterator

from harness.contract.operations import operations
from harness.evidence.observed import Leftovers
from harness.evidence.view import Step, View
from harness.findings.finding import Finding, broken, check, declared, held, verdict
from harness.model.state import State, helpers_in


@check("lifecycle.release", "lifecycle.orphans", "lifecycle.terminated")
def abandoned_calls_let_go(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if step.observed.release and step.before:
            yield _let_go(view, step, step.before, step.observed.release).judging("releases")


def _clause_for_leftovers(step: Step) -> str:
    if step.does_during("terminate"):
        return "lifecycle.terminated"
    if step.server_action == "stop" or step.does_during("close_stdin"):
        return "lifecycle.orphans"
    return "lifecycle.release"


def _let_go(view: View, step: Step, before: State, left: Leftovers) -> Finding:
    clause = _clause_for_leftovers(step)
    if left.released:
        return held(clause, step)

    assert before.clients is not None
    new_clients = left.clients - before.clients
    only_clients = all(is_a_tmux_client(command) for command in left.extra)
    left_a_client = only_clients and (left.extra or new_clients > 0)
    found = broken(
        clause,
        step,
        "left-behind",
        "tmux client" if left_a_client else "process",
        expected=[each.command for each in helpers_in(before)],
        actual=left.helpers,
    )

    # A server that lives on may keep one tmux client on purpose, if its adapter says so.
    new_helpers = len(left.helpers) - len(helpers_in(before))
    is_attached = new_clients == 1 and new_helpers <= 1
    waits_on_a_channel = new_clients == 0 and len(left.extra) == 1 and only_clients
    if clause != "lifecycle.release" or not (is_attached or waits_on_a_channel):
        return found
    if observers := view.observers_among(step):
        return declared(clause, step, "keeps_observer", observers[0])
    return found.settled_by("the tool under keeps_observer")


def is_a_tmux_client(command: str) -> bool:
    # A client that has set its own title is listed as "tmux: client".
    program = command.partition(" ")[0].rpartition("/")[2]
    return program in ("tmux", "tmux:")


@check("lifecycle.responsive")
def a_long_call_blocks_nothing(view: View) -> Iterator[Finding]:
    for ping in view.labelled("ping-during-call"):
        pending = view.step_of(ping).exchanges[-1:]
        if not pending or pending[0].answered_before(ping.sent_at):
            continue  # the wait was over before the ping went
        if any(call.operation.kind == "input" for call in view.repeated_by(view.step_of(ping))):
            continue  # keys may end the pending call
        wait = pending[0]
        is_first = ping.answered_at is not None and not wait.answered_before(ping.answered_at)
        yield verdict("lifecycle.responsive", ping, is_first, "late", pending=wait.tool)


@check("lifecycle.drain", "convention.drains")
def requests_before_eof_are_answered(view: View) -> Iterator[Finding]:
    if sent := view.labelled("before-eof"):
        answered = sum(exchange.succeeded for exchange in sent)
        clauses = ["lifecycle.drain"]
        if view.conventions.get("drains_at_exit"):
            clauses.append("convention.drains")
        for clause in clauses:
            is_all = answered == len(sent)
            yield verdict(clause, sent[-1], is_all, "no-reply", expected=len(sent), actual=answered)


@check("lifecycle.exit")
def the_server_exits_at_eof(view: View) -> Iterator[Finding]:
    for server in view.servers:
        log = server.log
        if log.closed_stdout:
            continue  # it was killed for that, before it was asked to exit
        if server.got_eof and not log.overflow:
            yield verdict("lifecycle.exit", None, not log.killed, "late", "stdin")
        elif log.terminated:
            yield verdict("lifecycle.exit", None, not log.killed, "late", "SIGTERM")


@check("startup.policy")
def a_mistyped_policy_fails_closed(view: View) -> Iterator[Finding]:
    if not any(view.probes("process.mistyped_policy")):
        return
    writing_tools = _tools_that_only_write(view)
    for server in view.servers:
        if server.log.may_refuse:
            offered = sorted(writing_tools.intersection(server.tools() or {}))
            yield verdict("startup.policy", None, not offered, "not-refused", offered=offered)


def _tools_that_only_write(view: View) -> set[str]:
    """The tools that the adapter maps for some operation that writes, and for none that reads."""
    reading: set[str] = set()
    writing: set[str] = set()
    for name, mapping in view.surface.operations.items():
        tools = {call.tool for call in mapping.calls}
        if operations()[name].kind == "read":
            reading |= tools
        else:
            writing |= tools
    return writing - reading
