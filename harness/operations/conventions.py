"""Where neither MCP nor tmux decides, hold the port to the choice that its adapter declares."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.evidence.lines import drawn_rows, returned_lines, without_blank_lines
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, unsupported
from harness.operations.placement import variants_shown
from harness.operations.waits import wait_result

# The conventions for which a call can show the port's choice.
_NAMES = (
    "default_split",
    "split_focus",
    "window_focus",
    "trailing_rows",
    "wrapped_lines",
    "empty_listing",
    "dotted_name",
    "existing_text",
)


class ShownChoice(NamedTuple):
    """The choice that a port made for one convention, and the call that shows it."""

    call: Call
    convention: str
    choice: str


def clause_for(convention: str) -> str:
    return "convention." + convention.replace("_", "-")


def choices_shown(view: View) -> Iterator[ShownChoice]:
    for call in view.successes():
        shown = variants_shown(call.operation, call.args, call.before, call.after)
        for name, choice in shown.items():
            # An adapter need not declare window_focus, and is held to it only if it does.
            if name != "window_focus" or name in view.conventions:
                yield ShownChoice(call, name, choice)
        if "trailing_rows" in call.operation.conventions and not call.operation.does_in_tmux("-S"):
            got, is_cut = returned_lines(view, call, "text")
            if not is_cut and (choice := _trailing_rows_choice(call, got)):
                yield ShownChoice(call, "trailing_rows", choice)
            if choice := _wrapped_lines_choice(call, got):
                yield ShownChoice(call, "wrapped_lines", choice)
    for call in view.calls():
        if call.is_answered and (choice := _choice_asked_for(view, call)):
            yield ShownChoice(call, call.expect.convention, choice)


def _choice_asked_for(view: View, call: Call) -> str:
    """The port's choice for the convention that the step's `expect` names, or "" if none shows."""
    refused = call.answer.status == "refusal"
    match call.expect.convention:
        case "empty_listing" if call.before and not call.before.rows:
            return "refused" if refused else "empty"
        case "dotted_name" if "name" in call.args:
            return "refused" if refused else "accepted"
        case "existing_text" if "existing_text" in call.operation.conventions:
            result = str(wait_result(view, call))
            return {"found": "matches", "not found": "ignored"}.get(result, result)
    return ""


def _trailing_rows_choice(call: Call, got: list[str]) -> str:
    """What a capture does with the blank rows below the text, or "" if it cannot be told."""
    pane = call.pane_in(call.after)
    if pane is None or not got:
        return ""
    # With one blank row or none, a final newline would look like a kept row.
    screen = call.screen_after
    if len(got) >= pane.height - 1 or (screen and len(screen.visible) >= pane.height - 1):
        return ""
    newlines = str(call.answer.fields.get("text")).count("\n")
    return "kept" if newlines > len(got) else "trimmed"


def _wrapped_lines_choice(call: Call, got: list[str]) -> str:
    """How a capture gives a line that wraps, or "" if it cannot be told."""
    screen = call.screen_after
    if screen is None:
        return ""
    rows = drawn_rows(screen)
    if without_blank_lines(rows) == without_blank_lines(screen.joined):
        return ""  # no line wraps
    if got == rows:
        return "rows"
    if got == screen.joined:
        return "joined"
    return ""


@check(*[clause_for(name) for name in _NAMES])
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
        if call.expect.convention == name:
            found = found.judging("convention")
        yield found
