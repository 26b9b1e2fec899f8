"""A finding's request, reply and tmux, as lines with what is in dispute marked."""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import UNSET

from harness.model.recording import Recording
from harness.model.results import Cell, Evidence
from harness.model.state import State
from harness.model.wire import parse
from harness.report.faults import compared_values
from harness.report.quoting import command_line, one_line
from harness.report.replay import touched
from harness.report.scene import Scene, scene_of
from harness.report.values import in_all, shorten, shortened, split_folded
from harness.support.text import brief, count, fold

_MOST_LINES = 44
_LONGEST_LINE = 400
_LONGEST_VALUE = 300
_LONGEST_MESSAGE = 3000
_LONGEST_STDERR = 2400
_SCREEN_LINES = 8
_MOST_COMMANDS = 20
_UNLOGGED = "tmux does not log a command that it cannot parse, or one that is too long."
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*("|$)')  # tmux's log cuts a long command short
_WORDS = re.compile(r"\w+|\W")
_SCALAR_MEMBER = re.compile(r'^ *"(?!id"|isError")([^"]+)": ([\w.+-]+),?$')


class MarkedLine(NamedTuple):
    parts: list[tuple[str, bool]]  # text, and whether it is marked
    kind: str = ""  # "added" or "removed" by the step, or "gap" for lines that are left out


@dataclass
class Exhibit:
    expected: list[MarkedLine] = field(default_factory=list)
    actual: list[MarkedLine] = field(default_factory=list)
    request: list[MarkedLine] = field(default_factory=list)
    reply: list[MarkedLine] = field(default_factory=list)
    request_line: str = ""  # as it was sent, with its long values shortened
    reply_line: str = ""
    state: list[MarkedLine] = field(default_factory=list)
    scenes: list[tuple[str, Scene]] = field(default_factory=list)  # with their captions


def exhibit(evidence: Evidence, recording: Recording | None) -> Exhibit:
    shown = Exhibit()
    expected, actual = compared_values(evidence)
    if evidence.expected is not UNSET:
        short = all(len(brief(each)) <= 60 for each in (expected, actual))
        shown.expected, shown.actual = _compared(_spelt(expected, short), _spelt(actual, short))
    expected, actual = shortened([expected, actual], _LONGEST_VALUE)
    disputed = set(_leaves(expected)) ^ set(_leaves(actual))
    shown.request_line, shown.request = _message(evidence.request, recording, disputed)
    shown.reply_line, shown.reply = _message(evidence.reply, recording, disputed)
    if recording and evidence.step is not None and evidence.step < len(recording.steps):
        log, states = recording.steps[evidence.step], recording.states
        before = states[log.before] if log.before is not None else None
        if after := states[log.after] if log.after is not None else None:
            lines = _changes(list(_described(before or after)), list(_described(after)))
            shown.state = _excerpt(
                [MarkedLine(_marked(text, disputed), kind) for text, kind in lines]
            )
            focus = touched(log, before, after)
            old, new = (scene_of(state, {}, focus) for state in (before or after, after))
            shown.scenes = [("tmux before", old), ("tmux after", new)]
            if old == new:
                shown.scenes = [("tmux, before and after", new)] * bool(new.windows)
    return shown


def as_text(lines: list[MarkedLine]) -> str:
    """In the form of a diff."""
    signs = {"added": "+", "removed": "-"}
    return "\n".join(
        f"{signs.get(line.kind, ' ')} {''.join(text for text, _ in line.parts)}" for line in lines
    )


def stderr_of(cell: Cell, recording: Recording | None) -> str:
    """Its last whole lines."""
    text = cell.stderr
    if not text and recording:
        text = "".join(log.stderr for log in recording.servers)
    text = re.sub(r"(?m) +$", "", text).strip("\n")
    if len(text) <= _LONGEST_STDERR:
        return text
    end = text[-_LONGEST_STDERR:]
    return end.partition("\n")[2] or end


def without_long_formats(command: str) -> str:
    """A format that asks for many variables would crowd out the target and the values."""

    def shortened(found: re.Match[str]) -> str:
        is_format = command.endswith(" -F ", 0, found.start()) and found[0].count("#{") > 2
        return '"…' + found[1] if is_format else found[0]

    return _QUOTED.sub(shortened, command)


def trace_of(evidence: Evidence) -> tuple[str, list[str], str]:
    """The call as a plain tmux command, the commands that the server ran, and a caveat on those."""
    words = shortened(evidence.plain, _LONGEST_VALUE)
    plain = command_line(["tmux", *words]) if words else ""
    if evidence.trace is None:
        return plain, [], ""
    trace = evidence.trace
    commands = []
    for command in trace.commands:
        # tmux's log has cut a long command already, so its whole length is not known.
        command = without_long_formats(command)
        if len(command) > _LONGEST_VALUE:
            command = command[:_LONGEST_VALUE] + "…"
        commands.append(one_line(command))
    if len(commands) > _MOST_COMMANDS:  # a wait polls, and what matters is at either end
        half = _MOST_COMMANDS // 2
        total = sum(_commands_in(command) for command in trace.commands)
        commands[half:-half] = [f"… {total - 2 * half} more"]
    if trace.incomplete:
        seen = "This list may be incomplete" if commands else "Its commands could not be seen"
        return plain, commands, f"{seen}: {trace.incomplete.rstrip('.')}."
    if not commands:
        return plain, commands, f"The server ran no tmux command. {_UNLOGGED}"
    name = words[0] if words else ""
    is_missing = not any(command.startswith(name) for command in trace.commands)
    if is_missing and evidence.kind in ("not-done", "refused"):
        return plain, commands, f"There is no {name} among them. {_UNLOGGED}"
    return plain, commands, ""


def _commands_in(command: str) -> int:
    """How many commands an item stands for: the judge folds a long list's middle into one."""
    return split_folded(command)[1] if command.startswith("...[") else 1


def _spelt(value: Any, short: bool) -> list[str]:
    """In JSON, so that a trailing space or a number in a string can be seen."""
    if isinstance(value, str) and "\n" in value:
        return _lines_of(value)
    return [brief(value)] if short else _indented(shortened(value, _LONGEST_VALUE))


def _lines_of(text: str) -> list[str]:
    head, left_out, tail = split_folded(text)
    lines = [*head.splitlines(keepends=True), *tail.splitlines(keepends=True)]
    spelt = [brief(line[:_LONGEST_VALUE], 10 * _LONGEST_VALUE) for line in lines]
    if left_out or any(len(line) > _LONGEST_VALUE for line in lines):
        spelt.insert(len(head.splitlines()), in_all(text))
    return spelt


def _indented(value: Any) -> list[str]:
    lines = json.dumps(value, indent=1, ensure_ascii=False).split("\n")
    return [one_line(line[: 10 * _LONGEST_VALUE]) for line in lines]


def _compared(old: list[str], new: list[str]) -> tuple[list[MarkedLine], list[MarkedLine]]:
    """Both sides, with the words that differ marked."""
    left: list[MarkedLine] = []
    right: list[MarkedLine] = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "replace" and b - a == d - c:
            pairs = list(map(_by_word, old[a:b], new[c:d]))
            left += [one for one, _ in pairs]
            right += [other for _, other in pairs]
        else:
            left += [MarkedLine([(line, change != "equal")]) for line in old[a:b]]
            right += [MarkedLine([(line, change != "equal")]) for line in new[c:d]]
    return _excerpt(left), _excerpt(right)


def _by_word(one: str, other: str) -> tuple[MarkedLine, MarkedLine]:
    old, new = _WORDS.findall(one), _WORDS.findall(other)
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    if matcher.ratio() <= 0.5:  # scattered marks on lines with little in common are only noise
        return MarkedLine([(one, True)]), MarkedLine([(other, True)])
    spans = matcher.get_opcodes()
    return (
        MarkedLine([("".join(old[a:b]), change != "equal") for change, a, b, _, _ in spans]),
        MarkedLine([("".join(new[c:d]), change != "equal") for change, _, _, c, d in spans]),
    )


def _leaves(value: Any) -> Iterator[tuple[bool, str]]:
    """Each scalar, and each line of each string, with whether it is a string."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    elif isinstance(value, str):
        yield from ((True, line.strip()) for line in value.split("\n") if len(line.strip()) > 1)
    elif value is not None:
        yield False, json.dumps(value)


def _marked(line: str, disputed: set[tuple[bool, str]]) -> list[tuple[str, bool]]:
    strings = (text for is_string, text in disputed if is_string)
    spellings = {each for text in strings for each in (text, brief(text, 10**6)[1:-1])}
    if not (present := sorted((each for each in spellings if each in line), key=_longest_first)):
        return [(line, False)]
    parts = re.split(rf"(?:(?<!\w)|(?<=\\n))({'|'.join(map(re.escape, present))})(?!\w)", line)
    return [(part, index % 2 == 1) for index, part in enumerate(parts)]


def _longest_first(text: str) -> tuple[int, str]:
    return -len(text), text


def _message(
    folded: str, recording: Recording | None, disputed: set[tuple[bool, str]]
) -> tuple[str, list[MarkedLine]]:
    """A line of the wire, and the same laid out. The evidence may have only its two ends."""
    if not folded:
        return "", []
    wire = (line.text for log in recording.servers for line in log.wire) if recording else ()
    head, tail = folded[:500], folded[-500:]
    text = next((each for each in wire if each.startswith(head) and each.endswith(tail)), folded)
    value, problem = parse(text)
    if problem:
        text = one_line(shorten(text, _LONGEST_MESSAGE // 2))
        return text, [MarkedLine(_marked(text, disputed))]
    value = shortened(value, _LONGEST_VALUE)
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[:_LONGEST_MESSAGE]}…"
    lines = _indented(value)
    # A number or a truth value is marked only if one member has it, since any 0 looks like another.
    members = [_SCALAR_MEMBER.match(line) for line in lines]
    holders = {
        scalar: {found[1] for found in members if found and found[2] == scalar}
        for is_string, scalar in disputed
        if not is_string
    }
    return text, _excerpt(
        [
            MarkedLine(
                [(line[: found.start(2)], False), (found[2], True), (line[found.end(2) :], False)]
            )
            if found and len(holders.get(found[2], ())) == 1
            else MarkedLine(_marked(line, disputed))
            for line, found in zip(lines, members, strict=True)
        ]
    )


def _described(state: State) -> Iterator[str]:
    """What the witness saw, a fact to a line."""
    seen = set()
    for row in state.rows:
        session = f"{row.session} {brief(row.session_name)}"
        window = f" {row.window} {brief(row.window_name)}"
        yield from (line for line in (session, window) if (session, line) not in seen)
        seen |= {(session, session), (session, window)}
        flags = [flag for flag in ("active", "dead", "in_mode") if row.fact(flag)]
        facts = [row.pane, f"{row.width}x{row.height}", row.command, row.path, *flags]
        yield "  " + " ".join(fact for fact in facts if fact)
        if screen := state.screens.get(row.pane):
            yield from (f"   │ {text}" for text in screen.visible[-_SCREEN_LINES:])
    if not state.rows:
        yield "no session"
    for title, texts in (("buffer", state.buffers), ("received", state.witness)):
        for name, text in texts.items():
            yield f"{title} {name}: {brief(shorten(text, 150), _LONGEST_LINE)}"
    ours = [each for each in state.processes if each.owner == "server"]
    yield from (f"server's process: {fold(each.command, 160)}" for each in ours[1:])
    if state.decoy is not None:
        yield from (f"other tmux: {line}" for line in _described(state.decoy))


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for change, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        lines = [(line, "removed") for line in old[a:b] if change != "equal"]
        lines += [(line, "" if change == "equal" else "added") for line in new[c:d]]
        yield from ((one_line(fold(line, _LONGEST_LINE)), kind) for line, kind in lines)


def _excerpt(lines: list[MarkedLine]) -> list[MarkedLine]:
    """About _MOST_LINES: those that matter with their neighbours, and then the first."""
    if len(lines) <= _MOST_LINES + 5:
        return lines
    telling = [n for n, line in enumerate(lines) if line.kind or any(m for _, m in line.parts)]
    near = [n for at in telling[:_MOST_LINES] for n in range(at - 2, at + 3) if 0 <= n < len(lines)]
    kept = sorted(list(dict.fromkeys([*near, *range(_MOST_LINES)]))[:_MOST_LINES])
    shown = []
    for last, at in zip([-1, *kept], [*kept, len(lines)], strict=True):
        if at - last > 1:
            shown.append(MarkedLine([(f"… {count(at - last - 1, 'more line')}", False)], "gap"))
        shown += lines[at : at + 1]
    return shown
