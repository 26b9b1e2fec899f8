"""Put stand-ins in place of the values that the rules find."""

import copy
import functools
import json
import re
from typing import Any

from msgspec.structs import replace

from harness.evidence.lines import wrapped
from harness.model.recording import Recording, StepLog
from harness.model.scenario import step_from_json
from harness.model.state import PaneRow, Screen, State
from harness.model.stored import from_json, to_json
from harness.model.wire import Conversation, parse
from harness.transcripts.record.jsontext import KEEP, edit, embedded
from harness.transcripts.record.rules import Rule

WRAP = r"(?: *\r?\n)?"  # where a terminal may have broken a line
DISTINCTIVE = 8  # a value this long does not turn up by chance
_TRAVELS = ("generation", "marker")  # found in one place, these are replaced in every place


def across_wraps(literal: str) -> str:
    return WRAP.join(map(re.escape, literal))


def whole_path(path: str) -> str:
    """A pattern for the path or anything under it, also straight after a flag such as -S."""
    return rf"(?:(?<![\w.-])|(?<=-[A-Za-z])){across_wraps(path)}(?![\w-])"


class Rewriter:
    def __init__(self, rules: tuple[Rule, ...], places: dict[str, str]) -> None:
        """`places` gives the real value of each rule's `place`."""
        self.rules = rules
        self._places = places
        self._applied = {rule for rule in rules if rule.shell or rule.sort_keys}
        self.found: dict[Rule, dict[str, str]] = {}  # real values, and their stand-ins

    @property
    def applied(self) -> list[Rule]:
        """A rule counts even when the real value was its stand-in, so that runs agree."""
        return [rule for rule in self.rules if rule in self._applied]

    def recording(self, real: Recording) -> Recording:
        self._recording(real)  # a value may stand somewhere before the place that identifies it
        return self._recording(real)

    def data(self, value: Any) -> Any:
        text = json.dumps(value)
        return json.loads(edit(text, functools.partial(self._visit, "")) or text)

    def line(self, text: str, tool: str = "") -> str:
        """One line of the wire, which need not be JSON."""
        if any(rule.sort_keys for rule in self.rules) and (value := embedded(text)) is not None:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        new = self._visit(tool, "", text)
        return text if new is KEEP else str(new)

    def _recording(self, real: Recording) -> Recording:
        stored = copy.deepcopy(real)
        states = []
        # tmux's own account comes first, so that it decides the numbering.
        for state in real.states:
            rewritten = from_json(self.data(to_json(replace(state, screens={}))), State)
            for row in state.rows:
                rewritten.screens[row.pane] = self._screen(state.screens[row.pane], row)
            states.append(rewritten)
        for log in stored.servers:
            tools = {each.answered_at: each.tool for each in Conversation(log).exchanges}
            for at, line in enumerate(log.wire):
                line.text = self.line(line.text, tools.get(at, ""))
            log.command, log.env = self.data([log.command, log.env])
        stored.steps = []
        for data in self.data(to_json(real.steps)):
            step = from_json(data, StepLog)
            step.spec = step_from_json(data["spec"])
            stored.steps.append(step)
        stored.places = self.data(real.places)
        stored.states = states
        return stored

    def _screen(self, screen: Screen, row: PaneRow) -> Screen:
        joined = self._visit("", "screen", screen.joined)
        if joined is KEEP:
            return screen
        # A stand-in may differ in length from the real value, so the rows break elsewhere.
        rows, height = wrapped(joined, row.width), row.height
        return Screen(history=rows[:-height], visible=rows[-height:], joined=joined)

    def _visit(self, tool: str, key: str, value: Any) -> Any:
        if isinstance(value, list):
            if any("\n" in row or embedded(row) is not None for row in value) and key != "screen":
                return KEEP  # not the rows of a screen: each is visited by itself
            text = self._in_text(tool, key, "\n".join(value))
            return text if text is KEEP else text.split("\n")
        if isinstance(value, str) and embedded(value) is not None:
            return edit(value, functools.partial(self._visit, tool), key) or KEEP
        if (new := self._as_whole(tool, key, value)) is not KEEP:
            return new
        return self._in_text(tool, key, value) if isinstance(value, str) else KEEP

    def _as_whole(self, tool: str, key: str, value: Any) -> Any:
        spelt = value if isinstance(value, str) else json.dumps(value)
        for rule in self.rules:
            if not rule.value or not rule.covers(tool, key):
                continue
            if rule.kind == "race":
                self._applied.add(rule)
            if re.fullmatch(rule.value, spelt):
                new = self._stand_in(rule, spelt)
                number = parse(new).value if type(value) in (int, float) else None
                return number if isinstance(number, int | float) else new
        return KEEP

    def _in_text(self, tool: str, key: str, text: str) -> Any:
        touched = False
        for rule in self.rules:
            if rule.covers(tool, key) and (pattern := rule.text or self._place_pattern(rule)):
                text, times = re.subn(pattern, functools.partial(self._substitute, rule), text)
                if times or rule.kind == "race":
                    self._applied.add(rule)
                    touched = True
        for rule, stand_ins in self.found.items():
            for real, stand_in in stand_ins.items() if rule.kind in _TRAVELS else ():
                if len(real) >= DISTINCTIVE:
                    swap = functools.partial(_keeping_breaks, stand_in)
                    text, times = re.subn(across_wraps(real), swap, text)
                    touched |= times > 0
        return text if touched else KEEP

    def _place_pattern(self, rule: Rule) -> str:
        """With the stand-in, which in a sandbox is the real value, so that back ends agree."""
        if rule.place not in self._places:
            return ""
        return f"{whole_path(self._places[rule.place])}|{whole_path(rule.stand_in)}"

    def _substitute(self, rule: Rule, found: re.Match[str]) -> str:
        if rule.place:
            return _keeping_breaks(self._stand_in(rule, self._places[rule.place]), found)
        start, end = found.span(1 if found.lastindex and found[1] is not None else 0)
        stand_in = self._stand_in(rule, found.string[start:end])
        return found.string[found.start() : start] + stand_in + found.string[end : found.end()]

    def _stand_in(self, rule: Rule, real: str) -> str:
        self._applied.add(rule)
        known = self.found.setdefault(rule, {})
        return known.setdefault(real, rule.nth(len(known)))


def _keeping_breaks(stand_in: str, found: re.Match[str]) -> str:
    """The stand-in, broken over lines as the real value was."""
    *full, _ = found[0].split("\n")
    rows = []
    for row in full:
        width = len(row.rstrip(" \r"))
        rows.append(stand_in[:width] + row[width:])
        stand_in = stand_in[width:]
    return "\n".join([*rows, stand_in])
