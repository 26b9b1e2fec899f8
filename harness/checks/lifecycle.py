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


def _let_go(view: View, step: Step, before: State, release: Leftovers) -> Finding:
    extra = release.extra
    assert before.clients is not None
    new_clients = release.clients - before.clients
    clause = "lifecycle.release"
    if step.does_during("terminate"):
        clause = "lifecycle.terminated"
    elif step.server_action == "stop" or step.does_during("close_stdin"):
        clause = "lifecycle.orphans"
    if release.released:
        return held(clause, step)

    only_clients = all(is_a_tmux_client(command) for command in extra)
    found = broken(
        clause,
        step,
        "left-behind",
        "tmux client" if only_clients and (extra or new_clients > 0) else "process",
        expected=[each.command for each in helpers_in(before)],
        actual=release.helpers,
    )
    new_helpers = len(release.helpers) - len(helpers_in(before))
    is_attached = new_clients == 1 and new_helpers <= 1
    waits_on_a_channel = new_clients == 0 and len(extra) == 1 and only_clients
    if clause != "lifecycle.release" or not (is_attached or waits_on_a_channel):
        return found
    if observers := view.observers_among(step):
        return declared(clause, step, "keeps_observer", observers[0])
    return found.settled_by("the tool under keeps_observer")


def is_a_tmux_client(command: str) -> bool:
    program = command.partition(" ")[0].rpartition("/")[2]
    return program in ("tmux", "tmux:")


@check("lifecycle.responsive")
def a_long_call_blocks_nothing(view: View) -> Iterator[Finding]:
    for ping in view.labelled("ping-during-call"):
        for wait in view.step_of(ping).exchanges[-1:]:
            if wait.answered_before(ping.sent_at):
                continue  # the wait was over before the ping went
            first = ping.answered_at is not None and not wait.answered_before(ping.answered_at)
            yield verdict("lifecycle.responsive", ping, first, "late", pending=wait.tool)


@check("lifecycle.drain")
def requests_before_eof_are_answered(view: View) -> Iterator[Finding]:
    if sent := view.labelled("before-eof"):
        answered = sum(exchange.succeeded for exchange in sent)
        is_all = answered == len(sent)
        yield verdict(
            "lifecycle.drain", sent[-1], is_all, "no-reply", expected=len(sent), actual=answered
        )


@check("lifecycle.exit")
def the_server_exits_at_eof(view: View) -> Iterator[Finding]:
    for server in view.servers:
        log = server.log
        if log.closed_stdout:
            continue  # it was killed for that, before it was asked to exit
        if any(line.event == "eof" for line in log.wire) and not log.overflow:
            yield verdict("lifecycle.exit", None, not log.killed, "late", "stdin")
        elif log.terminated:
            yield verdict("lifecycle.exit", None, not log.killed, "late", "SIGTERM")


@check("startup.policy")
def a_mistyped_policy_fails_closed(view: View) -> Iterator[Finding]:
    if not any(view.probes("process.mistyped_policy")):
        return
    read_tools: set[str] = set()
    write_tools: set[str] = set()
    for name, mapping in view.surface.operations.items():
        tools = read_tools if operations()[name].kind == "read" else write_tools
        tools.update(call.tool for call in mapping.calls)
    for server in view.servers:
        if server.log.may_refuse:
            offered = sorted((write_tools - read_tools) & (server.tools() or {}).keys())
            yield verdict("startup.policy", None, not offered, "not-refused", offered=offered)
