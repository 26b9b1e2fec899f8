"""Is the user's shell as it was, after a command has been run in it?"""

from collections.abc import Iterator

from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held
from harness.model.state import witnessed_in

_HEADING = "## "
_MAY_GROW = ("aliases", "functions")  # a server may keep a helper of its own there


@check("run.shell-survives", "run.shell-state")
def a_run_leaves_the_shell_as_it_was(view: View) -> Iterator[Finding]:
    for call in view.calls_on("run.output"):
        recorder = f"shell-{call.pane}"
        before = witnessed_in(call.before, recorder)
        # Any other command may itself change the shell, or end it.
        if not before or not call.expect.writes_nothing or not call.is_answered:
            continue
        old, new = call.pane_in(call.before), call.pane_in(call.after)
        if old is None or old.dead:
            continue  # an earlier call ended it
        if new is None or new.dead or new.pid != old.pid:
            yield broken("run.shell-survives", call, "side-effect", command=call.args["command"])
            continue
        yield held("run.shell-survives", call)
        if not call.reports_a_timeout:  # until then, the shell has no new prompt
            after = witnessed_in(call.after, recorder) or ""
            yield from _compare(call, _parts_of(before), _parts_of(after))


def _parts_of(recorded: str) -> dict[str, list[str]]:
    """The lines that ~/bin/record-shell wrote under each of its headings."""
    parts: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in recorded.splitlines():
        if line.startswith(_HEADING):
            lines = parts.setdefault(line.removeprefix(_HEADING), [])
        else:
            lines.append(line)
    return parts


def _compare(
    call: Call, before: dict[str, list[str]], after: dict[str, list[str]]
) -> Iterator[Finding]:
    for part, old in before.items():
        new = after.get(part, [])
        lost = [line for line in old if line not in new]
        gained = [line for line in new if line not in old]
        if lost or (gained and part not in _MAY_GROW):
            yield broken("run.shell-state", call, "side-effect", part, expected=lost, actual=gained)
        else:
            yield held("run.shell-state", call)
