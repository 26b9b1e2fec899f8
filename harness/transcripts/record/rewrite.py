"""Put stand-ins in place of the values that the rules find."""

import copy
import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from harness.evidence.lines import wrapped
from harness.model.recording import Recording, StepLog
from harness.model.scenario import step_from_json
from harness.model.state import PaneRow, Screen, State
from harness.model.stored import from_json, to_json
from harness.model.wire import Conversation, parse
from harness.transcripts.record.jsontext import KEEP, edit, embedded_json
from harness.transcripts.record.rules import Rule

WRAP = r"(?: *\r?\n)?"  # where a terminal may have broken a line
DISTINCTIVE = 8  # a value this long does not turn up by chance
_REPLACED_EVERYWHERE = ("generation", "marker")  # kinds of value, once a rule has found one
_SCREEN = "screen"  # the key under which rules see the rows of a pane


def across_wraps(literal: str) -> str:
    """A pattern for the text, even if it is broken over lines at any point."""
    return WRAP.join(map(re.escape, literal))


def whole_path(path: str) -> str:
    """A pattern for the path or anything under it, also straight after a flag such as -S."""
    return rf"(?:(?<![\w.-])|(?<=-[A-Za-z])){across_wraps(path)}(?![\w-])"


class Rewriter:
    """Rewrites one recording or snapshot, with the same stand-in for the same value throughout.

    Afterwards, `applied` says which rules to disclose, and `found` which real values must not be
    left anywhere.
    """

    def __init__(self, rules: tuple[Rule, ...], places: dict[str, str]) -> None:
        """`places` gives the real value of each rule's `place`."""
        self.rules = rules
        self._places = places
        # These two kinds find no value. They apply to every recording.
        self._applied = {rule for rule in rules if rule.shell or rule.sort_keys}
        self.found: dict[Rule, dict[str, str]] = {}  # real values, and their stand-ins

    @property
    def applied(self) -> list[Rule]:
        """The rules that applied, even where a real value was its stand-in, so that runs agree."""
        return [rule for rule in self.rules if rule in self._applied]

    @property
    def generations(self) -> dict[str, str]:
        """The stand-in of each real generation that was found."""
        generations: dict[str, str] = {}
        for rule, stand_ins in self.found.items():
            if rule.kind == "generation":
                generations |= stand_ins
        return generations

    def recording(self, real: Recording) -> Recording:
        """A copy of the recording, with stand-ins."""
        # The first pass only finds values: one may stand before the place where a rule knows it.
        self._recording(real)
        return self._recording(real)

    def data(self, value: Any) -> Any:
        """A copy of a JSON value, with stand-ins."""
        text = json.dumps(value)
        return json.loads(edit(text, functools.partial(self._visit, "")) or text)

    def line(self, text: str, tool: str = "") -> str:
        """One line of the wire, with stand-ins. It need not be JSON."""
        sorts_keys = any(rule.sort_keys for rule in self.rules)
        if sorts_keys and (value := embedded_json(text)) is not None:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        new = self._visit(tool, "", text)
        return text if new is KEEP else str(new)

    def _recording(self, real: Recording) -> Recording:
        stored = copy.deepcopy(real)
        # tmux's own account comes first, so that it decides the numbering.
        stored.states = [self._state(state) for state in real.states]
        for log in stored.servers:
            tool_by_reply = {each.answered_at: each.tool for each in Conversation(log).exchanges}
            for at, line in enumerate(log.wire):
                line.text = self.line(line.text, tool_by_reply.get(at, ""))
            log.command = self.data(log.command)
            log.env = self.data(log.env)
        stored.steps = [self._step(step) for step in real.steps]
        stored.places = self.data(real.places)
        return stored

    def _step(self, real: StepLog) -> StepLog:
        data = self.data(to_json(real))
        return replace(from_json(data, StepLog), spec=step_from_json(data["spec"]))

    def _state(self, real: State) -> State:
        state = from_json(self.data(to_json(replace(real, screens={}))), State)
        for row in real.rows:
            state.screens[row.pane] = self._screen(real.screens[row.pane], row)
        return state

    def _screen(self, screen: Screen, pane: PaneRow) -> Screen:
        joined = self._in_lines("", _SCREEN, screen.joined)
        if joined is KEEP:
            return screen
        # A stand-in may differ in length from the real value, so the rows break elsewhere.
        rows = wrapped(joined, pane.width)
        return Screen(history=rows[: -pane.height], visible=rows[-pane.height :], joined=joined)

    def _visit(self, tool: str, key: str, value: Any) -> Any:
        """The replacement for a scalar or a list of strings in JSON text, or KEEP."""
        if isinstance(value, list):
            if key != _SCREEN and not all(map(_is_plain_line, value)):
                return KEEP  # these are not the rows of a screen, and each is visited by itself
            return self._in_lines(tool, key, value)
        if isinstance(value, str) and embedded_json(value) is not None:
            return edit(value, functools.partial(self._visit, tool), key) or KEEP
        new = self._whole_value(tool, key, value)
        if new is KEEP and isinstance(value, str):
            return self._in_text(tool, key, value)
        return new

    def _whole_value(self, tool: str, key: str, value: Any) -> Any:
        """The stand-in of the first rule whose `value` matches all of this one, or KEEP."""
        text = value if isinstance(value, str) else json.dumps(value)
        for rule in self.rules:
            if not rule.value or not rule.covers(tool, key):
                continue
            if rule.kind == "race":
                self._applied.add(rule)  # it is disclosed whichever way the race went
            if re.fullmatch(rule.value, text):
                return _with_type_of(value, self._stand_in(rule, text))
        return KEEP

    def _in_lines(self, tool: str, key: str, lines: list[str]) -> Any:
        """The lines with stand-ins, or KEEP. They are searched as one text, as values may wrap."""
        text = self._in_text(tool, key, "\n".join(lines))
        return KEEP if text is KEEP else text.split("\n")

    def _in_text(self, tool: str, key: str, text: str) -> Any:
        """The text with stand-ins, or KEEP if no rule applies to it."""
        is_touched = False
        for rule in self.rules:
            if not rule.covers(tool, key):
                continue
            pattern = rule.text or self._place_pattern(rule)
            if not pattern:
                continue
            text, times = re.subn(pattern, functools.partial(self._substitute, rule), text)
            # A race counts whichever way it went, so that both ways are spelt and disclosed alike.
            if times or rule.kind == "race":
                self._applied.add(rule)
                is_touched = True
        for real, stand_in in self._found_elsewhere():
            swap = functools.partial(_keeping_breaks, stand_in)
            text, times = re.subn(across_wraps(real), swap, text)
            if times:
                is_touched = True
        return text if is_touched else KEEP

    def _found_elsewhere(self) -> Iterator[tuple[str, str]]:
        """Each real value that is replaced wherever it stands, with its stand-in."""
        for rule, stand_ins in self.found.items():
            if rule.kind not in _REPLACED_EVERYWHERE:
                continue
            for real, stand_in in stand_ins.items():
                if len(real) >= DISTINCTIVE:
                    yield real, stand_in

    def _place_pattern(self, rule: Rule) -> str:
        """A pattern for the rule's place, or "" if it has none."""
        if rule.place not in self._places:
            return ""
        # In a sandbox the stand-in is the real value. It counts outside one too, so that all back
        # ends disclose the same rules.
        return f"{whole_path(self._places[rule.place])}|{whole_path(rule.stand_in)}"

    def _substitute(self, rule: Rule, found: re.Match[str]) -> str:
        """The text to put in the place of one match of the rule's pattern."""
        if rule.place:
            return _keeping_breaks(self._stand_in(rule, self._places[rule.place]), found)
        has_group = found.lastindex and found[1] is not None
        start, end = found.span(1 if has_group else 0)
        stand_in = self._stand_in(rule, found.string[start:end])
        return found.string[found.start() : start] + stand_in + found.string[end : found.end()]

    def _stand_in(self, rule: Rule, real: str) -> str:
        self._applied.add(rule)
        known = self.found.setdefault(rule, {})
        return known.setdefault(real, rule.nth_stand_in(len(known)))


def _is_plain_line(text: str) -> bool:
    return "\n" not in text and embedded_json(text) is None


def _with_type_of(real: Any, stand_in: str) -> Any:
    """The stand-in as a number, if the real value was one and the stand-in spells one."""
    if type(real) not in (int, float):
        return stand_in
    number = parse(stand_in).value
    return number if isinstance(number, int | float) else stand_in


def _keeping_breaks(stand_in: str, found: re.Match[str]) -> str:
    """The stand-in, broken over lines as the real value was."""
    rows = []
    rest = stand_in
    for row in found[0].split("\n")[:-1]:
        width = len(row.rstrip(" \r"))
        rows.append(rest[:width] + row[width:])
        rest = rest[width:]
    return "\n".join([*rows, rest])
