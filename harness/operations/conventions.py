"""Where neither MCP nor tmux decides, hold the port to the choice that its adapter declares."""

from collections.abc import Iterator

from harness.evidence.lines import returned_lines
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, unsupported
from harness.model.state import rows_with
from harness.operations.captures import drawn_rows, screen_of
from harness.operations.placement import variants_shown
from harness.operations.waits import wait_result

_NAMES = (
    *("default_split", "split_focus", "window_focus", "trailing_rows", "wrapped_lines"),
    *("empty_listing", "dotted_name", "existing_text"),
)


def clause_for(convention: str) -> str:
    return "convention." + convention.replace("_", "-")


def choices_shown(view: View) -> Iterator[tuple[Call, str, str]]:
    """Each call that shows a convention, with the convention's name and the port's choice."""
    for call in view.successes():
        shown = variants_shown(call.operation, call.args, call.before, call.after)
        for name, choice in shown.items():
            # The first adapters could not declare window_focus.
            if name != "window_focus" or name in view.conventions:
                yield call, name, choice
        if "trailing_rows" in call.operation.conventions and not call.operation.does_in_tmux("-S"):
            yield from _capture_choices(view, call)
    for call in view.calls():
        refused = call.answer.status == "refusal"
        match call.expect.convention if refused or call.answer.status == "success" else None:
            case "empty_listing" if call.before and not call.before.rows:
                yield call, "empty_listing", "refused" if refused else "empty"
            case "dotted_name" if "name" in call.args:
                yield call, "dotted_name", "refused" if refused else "accepted"
            case "existing_text" if "existing_text" in call.operation.conventions:
                result = str(wait_result(view, call))
                yield (
                    call,
                    "existing_text",
                    {"found": "matches", "not found": "ignored"}.get(result, result),
                )


def _capture_choices(view: View, call: Call) -> Iterator[tuple[Call, str, str]]:
    got, cut = returned_lines(view, call, "text")
    for row in rows_with(call.after, "pane", call.args["pane"])[:1]:
        # With one blank row or none, a final newline would look like a kept row.
        if got and not cut and len(got) < row.height - 1:
            kept = str(call.answer.fields.get("text")).count("\n") > len(got)
            screen = screen_of(call)
            if not screen or len(screen.visible) < row.height - 1:
                yield call, "trailing_rows", "kept" if kept else "trimmed"
    screen = screen_of(call)
    if screen and list(filter(None, drawn_rows(screen))) != list(filter(None, screen.joined)):
        if got == drawn_rows(screen):
            yield call, "wrapped_lines", "rows"
        elif got == screen.joined:
            yield call, "wrapped_lines", "joined"


@check(*map(clause_for, _NAMES))
def the_port_keeps_to_its_choices(view: View) -> Iterator[Finding]:
    for call, name, shown in choices_shown(view):
        declared = view.conventions.get(name)
        if declared == shown:
            found = held(clause_for(name), call, f"{name} = {shown}")
        elif declared is None:
            reason = f'the adapter declares no {name}; the server showed "{shown}"'
            found = unsupported(clause_for(name), call, reason)
        else:
            found = broken(clause_for(name), call, "altered", name, expected=declared, actual=shown)
        yield found.judging("convention") if call.expect.convention == name else found
