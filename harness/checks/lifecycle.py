"""Start-up, cancellation and shutdown: nothing hangs, leaks or takes others with it."""

from collections.abc import Iterator

from harness.contract.operations import operations
from harness.evidence.findings import Finding, check, declared, verdict
from harness.evidence.view import Step, View
from harness.model.tmux import State


@check("lifecycle.release", "lifecycle.orphans", "lifecycle.terminated")
def abandoned_calls_let_go(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if "release" in step.observed and step.before:
            yield _let_go(view, step, step.before).judging("releases")


def _let_go(view: View, step: Step, before: State) -> Finding:
    release = step.observed["release"]
    earlier = [each["command"] for each in before["processes"] if each["owner"] == "helper"]
    expected = {"helpers": earlier, "clients": before["clients"]}
    actual = {"helpers": release["helpers"], "clients": release["clients"]}
    how = "was abandoned" if step.does_during("cancel", "close_stdin", "terminate") else "timed out"
    summary = f"{step.spec.get('op')} {how}, and its processes or tmux clients carried on"
    if step.spec.get("server") == "stop" or step.does_during("close_stdin", "terminate"):
        at_exit = "the server exited, and processes or tmux clients that it started live on"
        clause = "lifecycle.terminated" if step.does_during("terminate") else "lifecycle.orphans"
        found = verdict(clause, step, release["released"], at_exit, None, actual)
        if clause == "lifecycle.terminated":
            found = found.formerly("lifecycle.orphans")
        return found.formerly("lifecycle.release", summary).in_detail(len(release.get("extra", [])))
    observing = view.observers_among(step)
    new_clients = release["clients"] - before["clients"]
    new_helpers = len(release["helpers"]) - len(earlier)
    extra = release.get("extra", [])
    is_attached = new_clients == 1 and new_helpers <= 1
    waits_on_a_channel = new_clients == 0 and len(extra) == 1 and is_a_tmux_client(extra[0])
    keeps_one_client = not release["released"] and (is_attached or waits_on_a_channel)
    if keeps_one_client and observing:
        return declared("lifecycle.release", step, "keeps_observer", observing[0])
    found = verdict("lifecycle.release", step, release["released"], summary, expected, actual)
    if keeps_one_client:
        found = found.settled_by("the tool under keeps_observer")
    return found.in_detail(len(extra))


def is_a_tmux_client(command: str) -> bool:
    program = command.partition(" ")[0].rpartition("/")[2]
    return program in ("tmux", "tmux:")


@check("lifecycle.responsive")
def a_long_call_blocks_nothing(view: View) -> Iterator[Finding]:
    for ping in view.labelled("ping-during-call"):
        for wait in view.steps[ping.line["step"]].exchanges[-1:]:
            if wait.answered_before(ping.sent_at):
                continue  # the wait was over before the ping went
            first = ping.answered_at is not None and not wait.answered_before(ping.answered_at)
            summary = f"{ping.tool or ping.method} was not answered while {wait.tool} was pending"
            yield verdict("lifecycle.responsive", ping, first, summary)


@check("lifecycle.drain")
def requests_before_eof_are_answered(view: View) -> Iterator[Finding]:
    if sent := view.labelled("before-eof"):
        answered = sum(exchange.succeeded for exchange in sent)
        summary = (
            "requests sent just before stdin closed went unanswered, or were answered in error"
        )
        yield verdict(
            "lifecycle.drain", sent[-1], answered == len(sent), summary, len(sent), answered
        )


@check("lifecycle.exit")
def the_server_exits_at_eof(view: View) -> Iterator[Finding]:
    for server in view.servers:
        log = server.log
        if log.get("closed_stdout"):
            continue  # it was killed for that, before it was asked to exit
        if any(line.get("event") == "eof" for line in log["wire"]) and "overflow" not in log:
            summary = "the server was still running long after its stdin closed"
            yield verdict("lifecycle.exit", None, not log.get("killed"), summary, "an exit", "none")
        elif log.get("terminated"):
            summary = "the server was still running long after SIGTERM"
            yield verdict("lifecycle.exit", None, not log.get("killed"), summary, "an exit", "none")


@check("startup.policy")
def a_mistyped_policy_fails_closed(view: View) -> Iterator[Finding]:
    read_tools: set[str] = set()
    write_tools: set[str] = set()
    for name, mapping in view.surface["operations"].items():
        tools = read_tools if operations()[name].kind == "read" else write_tools
        tools.update(call["tool"] for call in mapping["calls"])
    for server in view.servers if any(view.probes("process.mistyped_policy")) else ():
        if server.log.get("may_refuse"):
            offered = sorted((write_tools - read_tools) & (server.tools() or {}).keys())
            summary = "with a mistyped tool policy the server starts and offers tools that write"
            yield verdict("startup.policy", None, not offered, summary, [], offered)
