"""Did the command run as given, and is its result reported as it was?"""

from collections.abc import Iterator

from harness.checks.base import Finding, check, unsupported, verdict
from harness.checks.captures import screen_of
from harness.checks.lines import holds, returned_lines, squashed, wrapped
from harness.checks.view import Call, View, rows_with
from harness.text import brief


def _timed_out(call: Call) -> bool:
    return call.answer.fields.get("timed_out") is True


def _wanted_lines(call: Call) -> list[str] | None:
    if "counts_to" in call.expect:
        return [str(number) for number in range(1, call.expect["counts_to"] + 1)]
    lines: list[str] | None = call.expect.get("output")
    return lines


@check("run.status", "run.timeout")
def status_is_the_commands(view: View) -> Iterator[Finding]:
    for call in view.calls("run"):
        status = call.answer.fields.get("exit_status")
        refused = call.answer.status == "refusal"
        if call.answer.status not in ("success", "refusal"):
            continue
        if call.expect.get("timed_out"):
            said = refused or _timed_out(call) or (not call.maps("timed_out") and status is None)
            summary = f"the command outlived its timeout, and run reported status {brief(status)}"
            yield verdict("run.timeout", call, said, summary, "a timeout", call.answer.fields)
        elif call.expect.get("failure"):
            failed = refused or _timed_out(call) or status != 0
            yield verdict("run.status", call, failed, "a command that cannot run had status 0")
        elif "exit_status" in call.expect and not refused:
            if not call.maps("exit_status"):
                yield unsupported("run.status", call, "run: the port reports no exit status")
                continue
            wanted, got = call.expect["exit_status"], "a timeout" if _timed_out(call) else status
            summary = f"{brief(call.args['command'], 40)} exits {wanted}; run reported {got}"
            yield verdict("run.status", call, got == wanted, summary, wanted, got)


@check("run.output")
def output_is_the_commands(view: View) -> Iterator[Finding]:
    for call in view.successes("run"):
        if not call.maps("output"):
            yield unsupported("run.output", call, "run: the port returns no output")
            continue
        if _timed_out(call):
            continue  # run.status or run.timeout has spoken
        got, cut = returned_lines(view, call, "output")
        command = brief(call.args["command"], 40)
        if (wanted := _wanted_lines(call)) is not None:
            right = _is_the_output(view, call, wanted, got, cut)
            part = not cut and _longest_end(wanted, got) > 0 and not holds(got, wanted)
            how = "is cut short and does not say so" if part else "is not what it printed"
            yield verdict("run.output", call, right, f"the output of {command} {how}", wanted, got)
        if text := call.expect.get("contains"):
            summary = f"the output of {command} lacks {text!r}"
            yield verdict("run.output", call, text in "".join(got), summary, text, got)
        if screen := screen_of(call):
            yield from _agrees_with_the_pane(view, call, got, squashed(screen["joined"]))


def _is_the_output(view: View, call: Call, wanted: list[str], got: list[str], cut: bool) -> bool:
    got = [line.expandtabs() for line in got]
    forms = [[line.expandtabs() for line in wanted]]
    forms += [
        wrapped(forms[0], row["width"]) for row in rows_with(call.after, "pane", call.args["pane"])
    ]
    if view.conventions.get("run_output") == "screen":
        return any(holds(got, form) or (cut and _longest_end(form, got)) for form in forms)
    return any(got == form or (cut and got and holds(form, got)) for form in forms)


def _longest_end(wanted: list[str], got: list[str]) -> int:
    """How many lines of the end of `wanted` open `got`."""
    if not got or got[0] not in wanted:
        return 0
    end = wanted[wanted.index(got[0]) :]
    return len(end) if got[: len(end)] == end else 0


def _agrees_with_the_pane(view: View, call: Call, got: list[str], shown: str) -> Iterator[Finding]:
    last = call.expect.get("contains") or (_wanted_lines(call) or [""])[-1]
    if last:
        summary = f"run reported output, but the pane never showed {brief(last, 40)}"
        yield verdict("run.output", call, squashed([last]) in shown, summary, last, shown)
    # An exact output has been compared already, and may have scrolled out of the history.
    if _wanted_lines(call) is None or view.conventions.get("run_output") == "screen":
        foreign = [line for line in got if squashed([line]) not in shown]
        summary = "run returned text that the pane does not show"
        yield verdict("run.output", call, not foreign, summary, "the pane's text", foreign)
