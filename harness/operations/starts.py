"""Did a pane's program start, and where it was asked to? The twin runs no such program."""

from collections.abc import Iterator

from harness.evidence.facts import TMUX
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict
from harness.model.state import PaneRow, configuration_in, rows_with


def started_row(call: Call) -> PaneRow | None:
    """The pane in which the call started a program."""
    if call.operation.does_in_tmux("respawn-pane"):
        return call.pane_in(call.after)
    return call.new_row


@check("create.directory")
def a_pane_starts_in_its_directory(view: View) -> Iterator[Finding]:
    for call in view.successes():
        row = started_row(call)
        if row is None:
            continue
        if "directory" in call.args and not call.expect.short_lived:
            yield _is_in_directory(call, "given", [call.args["directory"]], row.path)
        elif row.path and call.operation.kind == "create" and call.twin_after:
            usual = _usual_directories(view, call, row.pane)
            yield _is_in_directory(call, "default", usual, row.path)


def _is_in_directory(call: Call, aspect: str, right: list[str], path: str | None) -> Finding:
    expected = right[0] if len(right) == 1 else right
    return verdict(
        "create.directory", call, path in right, "altered", aspect, expected=expected, actual=path
    )


def _usual_directories(view: View, call: Call, pane: str) -> list[str]:
    """Where the server, plain tmux or the target is. Any of them is a fair default."""
    rows = rows_with(call.twin_after, "pane", pane)
    for entity, id in call.targets:
        for row in rows_with(call.before, entity, id):
            # A window or a session is where its current pane is.
            if entity == "pane" or (row.active and row.window_active):
                rows.append(row)
    directories = {row.path for row in rows if row.path is not None}
    directories.add(view.recording.places["project"])
    directories.add(view.recording.places["home"])
    return sorted(directories)


@check("respawn.process")
def a_respawned_pane_has_a_new_process(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if not call.operation.does_in_tmux("respawn-pane") or not call.after:
            continue
        old, new = call.pane_in(call.before), call.pane_in(call.after)
        old_pid = old.pid if old else None
        new_pid = new.pid if new else None
        yield verdict("respawn.process", call, old_pid != new_pid, "not-done")
        # With no command of the call's own, tmux runs the pane's first command again.
        if old and new and old.start_command is not None and "command" not in call.args:
            wanted, got = old.start_command, new.start_command
            yield verdict(
                "respawn.process", call, got == wanted, "altered", expected=wanted, actual=got
            )


@check("create.environment")
def a_new_program_has_its_variables(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if call.observed.variables is None:
            continue
        asked = call.args.get("environment", {})
        got = {}
        for name, value in call.observed.variables.items():
            # A variable that was not asked for is no fault if tmux itself hands it on.
            if name in asked or value not in _inherited(view, call, name):
                got[name] = value
        yield verdict(
            "create.environment", call, got == asked, "altered", expected=asked, actual=got
        )


def _inherited(view: View, call: Call, name: str) -> list[object]:
    """The variable's value in each session that holds the new program."""
    assert call.before and call.after
    old = {row.pid for row in call.before.rows}
    of_tmux = configuration_in(call.after, TMUX)
    values: list[object] = []
    for row in call.after.rows:
        if row.pid not in old:
            of_session = configuration_in(call.after, row.session)
            values.append(view.as_stored((of_tmux | of_session).get(f"variable {name}")))
    return values
