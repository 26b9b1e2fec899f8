"""A finding's raw evidence for the page and a bug report: its values, its messages and tmux.

An account tells a step in words. An exhibit shows the JSON itself, with the dispute marked.
"""

import difflib
import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import UNSET

from harness.model.recording import Recording, StepLog
from harness.model.results import Cell, Evidence
from harness.model.state import PaneRow, State
from harness.model.wire import parse
from harness.report.faults import compared_values
from harness.report.marked_lines import Dispute, LineKind, MarkedLine, excerpt, mark_differences
from harness.report.phrases import join_present
from harness.report.quoting import one_line
from harness.report.scene import Scene, ids_touched_by, scene_of
from harness.report.shortening import cut, length_note, shorten, shorten_strings, split_folded
from harness.support.text import brief, fold

_LONGEST_LINE = 400
_LONGEST_VALUE = 300
_LONGEST_ESCAPED = 10 * _LONGEST_VALUE  # escapes make a value longer
_LONGEST_ON_ONE_LINE = 60
_LONGEST_MESSAGE = 3000
_LONGEST_STDERR = 2400
_SCREEN_LINES = 8


class CaptionedScene(NamedTuple):
    caption: str
    scene: Scene


@dataclass
class Exhibit:
    """What is shown of one finding. A part that it lacks is empty."""

    expected: list[MarkedLine] = field(default_factory=list)
    actual: list[MarkedLine] = field(default_factory=list)
    request: list[MarkedLine] = field(default_factory=list)
    reply: list[MarkedLine] = field(default_factory=list)
    request_line: str = ""  # as it was sent, with its long values shortened
    reply_line: str = ""
    state: list[MarkedLine] = field(default_factory=list)  # tmux, and what the step changed
    scenes: list[CaptionedScene] = field(default_factory=list)


def exhibit_of(finding: Evidence, recording: Recording | None) -> Exhibit:
    exhibit = Exhibit()
    expected, actual = compared_values(finding)
    if finding.expected is not UNSET:
        exhibit.expected, exhibit.actual = _side_by_side(expected, actual)
    # The messages are shown shortened, so it is the shortened values that occur in them.
    dispute = Dispute(
        shorten_strings(expected, _LONGEST_VALUE), shorten_strings(actual, _LONGEST_VALUE)
    )
    if finding.request:
        request = _unfolded(finding.request, recording)
        exhibit.request_line, exhibit.request = _message(request, dispute)
    if finding.reply:
        reply = _unfolded(finding.reply, recording)
        exhibit.reply_line, exhibit.reply = _message(reply, dispute)

    if recording is None or finding.step is None or finding.step >= len(recording.steps):
        return exhibit
    log = recording.steps[finding.step]
    if log.after is not None:
        before = None if log.before is None else recording.states[log.before]
        after = recording.states[log.after]
        exhibit.state = _state_diff(before or after, after, dispute)
        exhibit.scenes = _scenes(log, before, after)
    return exhibit


def stderr_of(cell: Cell, recording: Recording | None) -> str:
    """The last whole lines of the server's stderr."""
    text = cell.stderr
    if not text and recording:
        text = "".join(server.stderr for server in recording.servers)
    text = re.sub(r"(?m) +$", "", text).strip("\n")
    if len(text) <= _LONGEST_STDERR:
        return text
    end = text[-_LONGEST_STDERR:]
    _, _, whole_lines = end.partition("\n")
    return whole_lines or end


def _side_by_side(expected: Any, actual: Any) -> tuple[list[MarkedLine], list[MarkedLine]]:
    # Both are laid out in the same way, or every line would differ.
    both_are_short = max(len(brief(expected)), len(brief(actual))) <= _LONGEST_ON_ONE_LINE
    left, right = mark_differences(
        _value_lines(expected, both_are_short), _value_lines(actual, both_are_short)
    )
    return excerpt(left), excerpt(right)


def _value_lines(value: Any, is_short: bool) -> list[str]:
    """A value as JSON, so that a trailing space or a number in a string can be seen."""
    if isinstance(value, str) and "\n" in value:
        return _text_lines(value)
    if is_short:
        return [brief(value)]
    return _indented_json(shorten_strings(value, _LONGEST_VALUE))


def _text_lines(text: str) -> list[str]:
    """Each line of a text as a JSON string, and its whole length if any of it is left out."""
    head, left_out, tail = split_folded(text)
    lines = head.splitlines(keepends=True) + tail.splitlines(keepends=True)
    quoted = [brief(line[:_LONGEST_VALUE], _LONGEST_ESCAPED) for line in lines]
    if left_out or any(len(line) > _LONGEST_VALUE for line in lines):
        quoted.insert(len(head.splitlines()), length_note(text))
    return quoted


def _indented_json(value: Any) -> list[str]:
    lines = json.dumps(value, indent=1, ensure_ascii=False).split("\n")
    return [one_line(line[:_LONGEST_ESCAPED]) for line in lines]


def _unfolded(quoted: str, recording: Recording | None) -> str:
    """The whole line of the wire, of which a finding may quote only the two ends."""
    if recording is None:
        return quoted
    head, tail = quoted[:500], quoted[-500:]
    for server in recording.servers:
        for line in server.wire:
            if line.text.startswith(head) and line.text.endswith(tail):
                return line.text
    return quoted


def _message(line: str, dispute: Dispute) -> tuple[str, list[MarkedLine]]:
    """A line of the wire with its long values shortened: as one line, and indented."""
    value, problem = parse(line)
    if problem:
        text = one_line(shorten(line, _LONGEST_MESSAGE // 2))
        return text, [dispute.mark(text)]
    value = shorten_strings(value, _LONGEST_VALUE)
    text = cut(json.dumps(value, ensure_ascii=False), _LONGEST_MESSAGE)
    return text, excerpt(dispute.mark_json(_indented_json(value)))


def _scenes(log: StepLog, before: State | None, after: State) -> list[CaptionedScene]:
    focus = ids_touched_by(log, before, after)
    old = scene_of(before or after, {}, focus)
    new = scene_of(after, {}, focus)
    if old != new:
        return [CaptionedScene("tmux before", old), CaptionedScene("tmux after", new)]
    if new.windows:
        return [CaptionedScene("tmux, before and after", new)]
    return []


def _state_diff(before: State, after: State, dispute: Dispute) -> list[MarkedLine]:
    """tmux after the step, with the lines that the step added and removed."""
    old, new = _state_lines(before), _state_lines(after)
    lines: list[MarkedLine] = []

    def add(texts: list[str], kind: LineKind) -> None:
        for text in texts:
            lines.append(dispute.mark(one_line(fold(text, _LONGEST_LINE)), kind))

    matcher = difflib.SequenceMatcher(None, old, new)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change == "equal":
            add(new[new_start:new_end], "")
        else:
            add(old[old_start:old_end], "removed")
            add(new[new_start:new_end], "added")
    return excerpt(lines)


def _state_lines(state: State) -> list[str]:
    """A state of tmux and its sandbox, with one fact on each line."""
    lines = _tree_lines(state) or ["no session"]
    for title, texts in (("buffer", state.buffers), ("received", state.witness)):
        for name, text in texts.items():
            lines.append(f"{title} {name}: {brief(shorten(text, 150), _LONGEST_LINE)}")
    processes = [process for process in state.processes if process.owner == "server"]
    for process in processes[1:]:  # the first is the server itself
        lines.append(f"server's process: {fold(process.command, 160)}")
    if state.decoy is not None:
        lines += [f"other tmux: {line}" for line in _state_lines(state.decoy)]
    return lines


def _tree_lines(state: State) -> list[str]:
    """Sessions, windows, panes and the ends of their screens, each indented under the last."""
    lines = []
    sessions = set()
    windows = set()
    for row in state.rows:
        if row.session not in sessions:
            sessions.add(row.session)
            lines.append(f"{row.session} {brief(row.session_name)}")
        if (row.session, row.window) not in windows:
            windows.add((row.session, row.window))
            lines.append(f" {row.window} {brief(row.window_name)}")
        lines.append(f"  {_pane_line(row)}")
        if screen := state.screens.get(row.pane):
            lines += [f"   │ {text}" for text in screen.visible[-_SCREEN_LINES:]]
    return lines


def _pane_line(row: PaneRow) -> str:
    flags = [flag for flag in ("active", "dead", "in_mode") if row.fact(flag)]
    return join_present(" ", row.pane, f"{row.width}x{row.height}", row.command, row.path, *flags)
