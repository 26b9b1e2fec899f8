"""The tmux commands that a server ran for a call, and which of them are worth showing."""

import re
from dataclasses import dataclass, field

from harness.model.recording import Trace
from harness.model.results import Evidence
from harness.report.quoting import command_line, one_line
from harness.report.shortening import cut, keep_only, shorten_strings, split_folded

_MOST_COMMANDS = 20
_LONGEST_COMMAND = 300
_READ_ONLY_PREFIXES = ("list-", "show-", "display-", "has-", "if-shell")
_UNLOGGED = "tmux does not log a command that it cannot parse, or one that is too long."
# The closing quote may be missing, since tmux's log cuts a long command short.
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*("|$)')


@dataclass(frozen=True)
class TraceExcerpt:
    """A finding's tmux commands, as the page and a bug report show them."""

    plain: str = ""  # the same call as one tmux command
    commands: list[str] = field(default_factory=list)  # those that the server ran
    caveat: str = ""  # sentences on why there are none, or why there may have been more


def without_long_formats(command: str) -> str:
    """Shorten a -F with many variables, which would crowd out the target and the values."""

    def shortened(quoted: re.Match[str]) -> str:
        is_format = command.endswith(" -F ", 0, quoted.start())
        if is_format and quoted[0].count("#{") > 2:
            return '"…' + quoted[1]
        return quoted[0]

    return _QUOTED.sub(shortened, command)


def most_relevant(commands: list[str], plain: str, most: int) -> list[str | int]:
    """At most `most` commands, in order, with a count in the place of each run of the others.

    `plain` is the same call as a tmux command. It tells which commands do the work.
    """
    plain_words = set(plain.split())

    def relevance(index: int) -> tuple[bool, bool, bool]:
        name = commands[index].partition(" ")[0]
        is_repeated = commands.index(commands[index]) < index
        does_the_work = name == "#" or name in plain_words  # `#` starts an error of tmux's
        return is_repeated, not does_the_work, name.startswith(_READ_ONLY_PREFIXES)

    best_first = sorted(range(len(commands)), key=relevance)
    return keep_only(commands, best_first[:most])


def trace_of(finding: Evidence) -> TraceExcerpt:
    plain = ""
    if finding.plain:
        plain = command_line(["tmux", *shorten_strings(finding.plain, _LONGEST_COMMAND)])
    if finding.trace is None:
        return TraceExcerpt(plain)
    commands = _first_and_last(finding.trace.commands)
    return TraceExcerpt(plain, commands, _caveat(finding, finding.trace))


def _first_and_last(commands: list[str]) -> list[str]:
    """A wait polls tmux many times, and what matters is at either end."""
    lines = []
    for command in commands:
        # tmux's log has cut a long command already, so its whole length is not known.
        lines.append(one_line(cut(without_long_formats(command), _LONGEST_COMMAND)))
    if len(lines) <= _MOST_COMMANDS:
        return lines
    half = _MOST_COMMANDS // 2
    left_out = sum(map(_commands_in, commands)) - 2 * half
    return [*lines[:half], f"… {left_out} more", *lines[-half:]]


def _commands_in(item: str) -> int:
    """How many commands an item stands for: the judge folds a long list's middle into one."""
    return split_folded(item).left_out if item.startswith("...[") else 1


def _caveat(finding: Evidence, trace: Trace) -> str:
    if trace.incomplete:
        why = trace.incomplete.rstrip(".")
        if trace.commands:
            return f"This list may be incomplete: {why}."
        return f"Its commands could not be seen: {why}."
    if not trace.commands:
        return f"The server ran no tmux command. {_UNLOGGED}"
    if finding.plain and finding.kind in ("not-done", "refused"):
        name = finding.plain[0]
        if not any(command.startswith(name) for command in trace.commands):
            return f"There is no {name} among them. {_UNLOGGED}"
    return ""
