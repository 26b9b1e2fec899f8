"""Did the command run as given, and is its result reported as it was?"""

import json
from collections.abc import Iterator

from harness.evidence.errors import hides_a_timeout, hides_an_end
from harness.evidence.lines import (
    contains_lines,
    expected_lines,
    is_one_end,
    may_cut,
    returned_lines,
    without_whitespace,
    wrapped,
)
from harness.evidence.refusals import allowed_refusal
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, declared, held, unsupported, verdict
from harness.operations.phrases import has_and_lacks

_SECONDS_TO_SEE_OUTPUT = 1.0  # a server that polls may have looked for the last time before then


@check("run.status", "run.timeout", "wait.ended")
def a_run_reports_how_its_command_ended(view: View) -> Iterator[Finding]:
    for call in view.calls_on("run.output"):
        if not call.is_answered or allowed_refusal(view, call):
            continue
        if call.expect.outcome == "refusal":
            continue  # call.refused judges it
        status = call.reported_exit_status
        refused = call.answer.status == "refusal"
        timed_out = call.reports_a_timeout
        if call.expect.timed_out and hides_a_timeout(call):
            yield _internal_error("run.timeout", call).judging("timed_out")
        elif call.expect.timed_out:
            # With no field for a timeout, a port can say it only by giving no status.
            implies_it = not call.maps("timed_out") and status is None
            says_so = refused or timed_out or implies_it
            found = verdict("run.timeout", call, says_so, "wrong-answer", status=status)
            yield found.judging("timed_out")
        if call.expect.failure:
            failed = refused or timed_out or status != 0
            yield verdict("run.status", call, failed, "not-refused").judging("failure")
        if call.expect.ended and hides_an_end(call):
            yield _internal_error("wait.ended", call).judging("ended")
        elif call.expect.ended and timed_out and _may_wait_on_a_dead_pane(view, call):
            yield declared("wait.ended", call, "dead_pane_wait", "times-out").judging("ended")
        elif call.expect.ended:
            says_so = refused or (not timed_out and status is None)
            aspect = "timeout" if timed_out else "status"
            found = verdict("wait.ended", call, says_so, "wrong-answer", aspect, status=status)
            yield found.judging("ended")
        if call.expect.exit_status is not None and not refused:
            yield _exit_status(call).judging("exit_status")
        elif timed_out and not call.expects("timed_out", "failure", "ended"):
            yield _needless_timeout(call)


def _may_wait_on_a_dead_pane(view: View, call: Call) -> bool:
    pane = call.pane_in(call.after)
    return bool(pane and pane.dead) and view.declares("dead_pane_wait", "times-out")


def _internal_error(clause: str, call: Call) -> Finding:
    return broken(clause, call, "wrong-answer", "internal", error=call.error_message)


def _needless_timeout(call: Call) -> Finding:
    return broken("run.status", call, "not-done", command=call.args["command"])


def _exit_status(call: Call) -> Finding:
    if not call.maps("exit_status"):
        return unsupported("run.status", call, "run: the port reports no exit status")
    if call.reports_a_timeout:
        return _needless_timeout(call)
    wanted = call.expect.exit_status
    got = call.reported_exit_status
    if got == wanted:
        return held("run.status", call)
    command = call.args["command"]
    return broken("run.status", call, "wrong-answer", expected=wanted, actual=got, command=command)


@check("run.output", "run.scrollback")
def a_run_reports_what_its_command_printed(view: View) -> Iterator[Finding]:
    for call in view.successes_on("run.output"):
        if not call.maps("output"):
            found = unsupported("run.output", call, "run: the port returns no output")
            yield found.judging("output", "counts_to", "contains", "lacks", "may_cut")
            continue
        if call.reports_a_timeout and not call.expect.timed_out:
            continue  # run.status has spoken
        got, cut = returned_lines(view, call, "output")
        if expected := expected_lines(call):
            found = _exact_output(view, call, expected.lines, got, cut)
            yield found.judging(expected.key, "may_cut")
            has_scrolled = len(expected.lines) > len(_visible_rows(call))
            if found.status == "held" and has_scrolled:
                yield held("run.scrollback", call)
        for found in has_and_lacks(call, "run.output", got):
            is_partial_output = call.expect.timed_out and "contains" in found.expect_keys
            if not is_partial_output:
                yield found
        most = call.args.get("last_lines")
        if most and len(got) > most:
            yield _wrong_output(call, "last lines", most, len(got))
        screen = call.screen_after
        if screen and not call.reports_a_timeout:
            yield from _agrees_with_the_pane(view, call, got, without_whitespace(screen.joined))


@check("run.partial-output")
def a_run_that_times_out_returns_what_it_has(view: View) -> Iterator[Finding]:
    for call in view.calls_on("run.output"):
        text = call.expect.contains
        if call.expect.timed_out and text is not None and call.is_answered:
            yield _partial_output(view, call, text).judging("contains")


def _partial_output(view: View, call: Call, text: str) -> Finding:
    clause = "run.partial-output"
    if call.answer.status == "refusal":
        if text in json.dumps(call.exchanges[-1].response, ensure_ascii=False):
            return held(clause, call)
        return unsupported(clause, call, "run: a timeout is an error, which has no output")
    if not call.maps("output"):
        return unsupported(clause, call, "run: the port returns no output")
    got, _ = returned_lines(view, call, "output")
    if text in "".join(got) or text in "\n".join(got):
        return held(clause, call)
    if _began_too_late(call):
        return unsupported(clause, call, "the command had hardly begun when its time was up")
    return broken(clause, call, "wrong-answer", expected=text, actual=got)


def _began_too_late(call: Call) -> bool:
    """Whether the step's actions came so late that the server may not have seen any output."""
    events = call.observed.events_at
    sent = call.exchanges[0].line.at
    if not events or sent is None or "timeout" not in call.args:
        return False
    return bool(events[0] > sent + call.args["timeout"] - _SECONDS_TO_SEE_OUTPUT)


def _wrong_output(
    call: Call, aspect: str, expected: object, actual: object, clause: str = "run.output"
) -> Finding:
    command = call.args["command"]
    return broken(
        clause, call, "wrong-answer", aspect, expected=expected, actual=actual, command=command
    )


def _exact_output(view: View, call: Call, wanted: list[str], got: list[str], cut: bool) -> Finding:
    if _is_the_output(view, call, wanted, got, cut and may_cut(call, wanted)):
        return held("run.output", call)
    returns_the_screen = view.declares("run_output", "screen")
    kept = _longest_end(wanted, got)
    silently_lacks_its_start = kept and not cut and not contains_lines(got, wanted)
    if silently_lacks_its_start:
        if returns_the_screen and _is_all_that_shows(call, wanted, kept):
            return _wrong_output(call, "start", wanted, got, "run.scrollback")
        return _wrong_output(call, "start", wanted, got)
    found = _wrong_output(call, "text", wanted, got)
    # The right output with the command line around it is a screen, which an adapter may declare.
    if not returns_the_screen and contains_lines(got, wanted) and _shows_the_command(call, got):
        return found.settled_by('run_output = "screen"')
    return found


def _visible_rows(call: Call) -> list[str]:
    screen = call.screen_after
    return screen.visible if screen else []


def _is_all_that_shows(call: Call, wanted: list[str], kept: int) -> bool:
    """Whether every line that was left out had scrolled off the screen."""
    visible = set(_visible_rows(call))
    return bool(visible) and not visible.intersection(wanted[:-kept])


def _shows_the_command(call: Call, got: list[str]) -> bool:
    return without_whitespace([call.args["command"]]) in without_whitespace(got)


def _is_the_output(view: View, call: Call, wanted: list[str], got: list[str], cut: bool) -> bool:
    """`cut` says whether the reply admits to a cut that the scenario allows."""
    # A terminal turns tabs into spaces, and wraps long lines.
    got = [line.expandtabs() for line in got]
    wanted = [line.expandtabs() for line in wanted]
    forms = [wanted]
    if pane := call.pane_in(call.after):
        forms.append(wrapped(wanted, pane.width))
    for form in forms:
        if view.declares("run_output", "screen"):
            is_right = contains_lines(got, form) or (cut and _longest_end(form, got) > 0)
        else:
            is_right = got == form or (cut and is_one_end(form, got))
        if is_right:
            return True
    return False


def _longest_end(wanted: list[str], got: list[str]) -> int:
    """If `got` begins with the last lines of `wanted`, how many those are. Otherwise 0."""
    if not got or got[0] not in wanted:
        return 0
    end = wanted[wanted.index(got[0]) :]
    return len(end) if got[: len(end)] == end else 0


def _agrees_with_the_pane(view: View, call: Call, got: list[str], shown: str) -> Iterator[Finding]:
    """Judge the output against `shown`, which is the pane's text without its whitespace."""
    expected = expected_lines(call)
    # A server that ran the command somewhere else could give the right output, too.
    last = call.expect.contains
    if not last and expected and expected.lines:
        last = expected.lines[-1]
    if last:
        was_shown = without_whitespace([last]) in shown
        yield verdict("run.output", call, was_shown, "not-done", text=last)
    # An exact output has been compared already, and may have scrolled out of the history.
    if expected is None or view.declares("run_output", "screen"):
        foreign = [line for line in got if without_whitespace([line]) not in shown]
        yield verdict("run.output", call, not foreign, "wrong-answer", "unshown", lines=foreign)
