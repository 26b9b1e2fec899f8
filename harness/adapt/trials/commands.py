"""The trial of `run`: a command that succeeds, one that fails, and one that takes too long."""

import re
from dataclasses import dataclass, replace
from typing import Any

from harness.adapt.lab import SHELL, Lab, Reply
from harness.adapt.mappings import Proposal
from harness.adapt.paths import selector
from harness.adapt.trials.captures import FoundText, add_truncated, texts_in
from harness.adapt.trials.common import (
    Rejected,
    TriedMapping,
    accepted,
    ask,
    target_pane_in,
    with_results,
)
from harness.adapt.trials.endings import (
    TIMED_OUT,
    find_ending_flag,
    find_outcome,
    leaves_of,
    other_outcomes,
    value_at,
    words_at,
)
from harness.adapters.requests import placeholders_in
from harness.evidence.lines import contains_lines

_STATUS_KEY = re.compile("(exit|return)_?(status|code)|rc|exit")
# The command does not contain its output, so an echo of it is never taken for that.
_PRINT = "printf 'zq-%s\\n' 71 72"
_OUTPUT = ["zq-71", "zq-72"]
_FAILURE = 37
_SLOW = "sleep 30"
_AMPLE_SECONDS = 10


@dataclass(frozen=True)
class _PossibleStatus:
    """A place that may hold the exit status, with what it held after each command."""

    selector: str
    is_named: bool
    on_success: Any
    on_failure: Any

    @property
    def is_right(self) -> bool:
        return bool(self.on_success == 0 and self.on_failure == _FAILURE)


def run(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    def run_in_new_shell(command: str, timeout: int = _AMPLE_SECONDS) -> Reply:
        lab.arrange(SHELL)
        return ask(lab, proposal, command=command, timeout=timeout)

    succeeded = accepted(run_in_new_shell(_PRINT))
    found = target_pane_in(lab, succeeded)
    output = _output_in(succeeded)
    if doubt := _doubt_about(output, lab.target_lines()):
        found.doubts.insert(0, doubt)
    found.selectors["output"] = output.selector
    add_truncated(lab, found, succeeded)

    failed = run_in_new_shell(f"{_PRINT}; sh -c 'exit {_FAILURE}'")
    if status := _find_status(succeeded, failed):
        found.selectors["exit_status"] = status.selector
        if not status.is_right and not failed.refusal:
            reported = f"{status.on_success} and {status.on_failure}"
            found.doubts.append(f"for statuses 0 and {_FAILURE} it reported {reported}")

    tables = {}
    if "timeout" in placeholders_in(proposal.arguments):
        late = run_in_new_shell(_SLOW, timeout=1)
        if flag := find_ending_flag(late, succeeded, TIMED_OUT, "completed|finished"):
            found.selectors["timed_out"] = flag.selector
        elif path := find_outcome(late, succeeded):
            words = words_at(path, succeeded, failed, late)
            words += other_outcomes(lab, proposal, path, command=_SLOW, timeout=3)
            # A word that a failed command gets too, such as "error", does not mean a timeout.
            only_when_late = set(words_at(path, late)) - set(words_at(path, failed))
            tables["late"] = {word: word in only_when_late or _is_late(word) for word in words}
            found.selectors["timed_out"] = selector(path, "late")

    has_more_than_output = _has_output(output) and output.lines != _OUTPUT
    conventions = {"run_output": "screen" if has_more_than_output else "exact"}
    return replace(with_results(proposal, succeeded, found, tables), conventions=conventions)


def _is_late(word: str) -> bool:
    return bool(re.search(TIMED_OUT, word, re.I))


def _has_output(text: FoundText) -> bool:
    return contains_lines(text.lines, _OUTPUT)


def _output_in(reply: Reply) -> FoundText:
    """The text that holds the command's output, or that the server means to hold it."""
    texts = list(texts_in(reply))
    if right := [text for text in texts if _has_output(text)]:
        return max(right, key=lambda text: text.is_named)
    # A reply with an exit status is from a tool that runs commands, so its output is wrong.
    if any(_STATUS_KEY.fullmatch(leaf.key) for leaf in leaves_of(reply).values()):
        for text in texts:
            if text.is_named and text.selector != "$":
                return text
    raise Rejected("does not return the command's output")


def _doubt_about(output: FoundText, pane_lines: list[str]) -> str:
    """How the output disagrees with the pane, or "". Raises Rejected if the server adds to it."""
    if not _has_output(output):
        return f"{output.selector} is not the command's output"
    if not contains_lines(pane_lines, _OUTPUT):
        return "the pane never showed the output"
    if output.lines == _OUTPUT:
        return ""
    # Other lines must come from the pane, such as a prompt, however they were wrapped.
    shown = "".join(pane_lines).replace(" ", "")
    if all(line.replace(" ", "") in shown for line in output.lines):
        return ""
    raise Rejected("puts words of its own around the output, which an adapter cannot remove")


def _find_status(succeeded: Reply, failed: Reply) -> _PossibleStatus | None:
    """A number whose key names an exit status, or else one that had the right values."""
    on_success = leaves_of(succeeded)
    on_failure = leaves_of(failed)
    possible = []
    for path, leaf in (on_success | on_failure).items():
        decoder = "integer" if isinstance(leaf.value, str) else ""
        status = _PossibleStatus(
            selector(path, decoder),
            is_named=bool(_STATUS_KEY.fullmatch(leaf.key)),
            on_success=value_at(on_success, path, decoder),
            on_failure=value_at(on_failure, path, decoder),
        )
        is_number = int in (type(status.on_success), type(status.on_failure))
        if status.is_right or (status.is_named and is_number):
            possible.append(status)
    return max(possible, key=lambda status: (status.is_named, status.is_right), default=None)
