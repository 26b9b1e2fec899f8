"""Does a port keep the promises that its adapter makes, beyond what every port owes?

Those about an error or a cursor are judged with the rest of their kind.
"""

from collections.abc import Iterator

from harness.checks.mcp.reading import notifications_of
from harness.evidence.lines import lines_of
from harness.evidence.view import View
from harness.findings.finding import Finding, check, verdict
from harness.model.wire import dig

_CLAUSE = "promise.kept"


@check(_CLAUSE)
def every_tool_is_described(view: View) -> Iterator[Finding]:
    if not view.recording.scenario.checks_adapter or not view.live or not view.tools:
        return
    untitled = []
    unannotated = []
    for name, tool in view.tools.items():
        if not dig(tool, "title") and not dig(tool, "annotations", "title"):
            untitled.append(name)
        if dig(tool, "annotations", "readOnlyHint") is None:
            unannotated.append(name)
    for promise, lacking in (("titles", untitled), ("annotations", unannotated)):
        if view.promises(promise):
            yield verdict(_CLAUSE, None, not lacking, "altered", promise, tools=lacking)


@check(_CLAUSE)
def a_wait_reports_its_progress(view: View) -> Iterator[Finding]:
    if not view.promises("progress"):
        return
    for wait in view.labelled("slow-call"):
        totals = []
        for each in notifications_of(view.servers[0], "progress"):
            if dig(each.message, "params", "progressToken") == wait.label:
                totals.append(dig(each.message, "params", "total"))
        if wait.succeeded:
            yield verdict(_CLAUSE, wait, totals and all(totals), "altered", "progress")


@check(_CLAUSE)
def a_run_hides_its_own_tmux_commands(view: View) -> Iterator[Finding]:
    if not view.promises("no-bookkeeping"):
        return
    for call in view.calls_on("run.output"):
        if "tmux" in call.args["command"]:
            return  # from here on, the screen may show tmux commands of the caller's own
        if not call.answer.is_done or call.reports_a_timeout:
            continue
        lines = lines_of(call.answer.fields.get("output", ""))
        shown = [line for line in lines if "set-option " in line or "wait-for " in line]
        yield verdict(_CLAUSE, call, not shown, "altered", "no-bookkeeping", lines=shown)


@check(_CLAUSE)
def a_pending_run_can_be_interrupted(view: View) -> Iterator[Finding]:
    if not view.promises("interrupts"):
        return
    for key in view.labelled("ping-during-call"):
        if any(call.args.get("key") == "C-c" for call in view.repeated_by(view.step_of(key))):
            yield verdict(_CLAUSE, key, key.succeeded, "refused", "interrupts")
