"""Work back from recorded tool calls to the operations that an adapter would have made them for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.adapters.replies import payload_of
from harness.adapters.requests import PLACEHOLDER, placeholders_in
from harness.adapters.selectors import find
from harness.contract.operations import listing_of, operations
from harness.contract.scenarios import Scenario
from harness.model.adapter import MappedCall, Surface
from harness.model.scenario import OperationStep, ScenarioStep, ServerStep
from harness.model.tmux import ENTITIES
from harness.model.wire import dig, objects, strings_in
from harness.support.files import Json

# What undoes each encoder that changes text.
_UNDO: dict[str, Callable[[str], str | None]] = {
    "newline": lambda text: text[:-1] if text.endswith("\n") else None,
    "regex": lambda text: re.sub(r"\\(.)", r"\1", text),
}


@dataclass(frozen=True)
class Match:
    """Recorded calls that are one operation."""

    spec: OperationStep  # the scenario's step; for a listing that it does not have, only `op`
    calls: range
    values: Json  # what the adapter's placeholders stood for
    lookup: bool = False


@dataclass
class Reading:
    """A transcript, read as one scenario through one surface."""

    scenario: Scenario
    surface: Surface
    matches: list[Match] = field(default_factory=list)
    unshown: list[ScenarioStep] = field(
        default_factory=list
    )  # the scenario's steps that no call makes

    @property
    def fit(self) -> tuple[int, int, int]:
        """Any transcript may hold a listing, so listings say little about which example it is."""
        names = [match.spec.op for match in self.matches]
        telling = sum(not operations()[name].is_listing for name in names)
        return telling, -len(self.unshown), len(names)

    def is_free(self, calls: range) -> bool:
        return not any(index in match.calls for match in self.matches for index in calls)


def read_as(scenario: Scenario, surface: Surface, calls: list[Json]) -> Reading:
    reading = Reading(scenario, surface)
    cursor = 0
    for spec in scenario.data.steps:
        if isinstance(spec, ServerStep):
            reading.unshown.append(spec)
        if not isinstance(spec, OperationStep):
            continue
        starts = [*range(cursor, len(calls)), *range(cursor)]
        found = (_match(reading, spec, calls, start) for start in starts)
        if match := next(filter(None, found), None):
            reading.matches.append(match)
            cursor = match.calls.stop
        else:
            reading.unshown.append(spec)
    for start in range(len(calls)):
        for listing in (listing_of(entity).name for entity in ENTITIES):  # panes say the most
            if match := _match(reading, OperationStep(op=listing), calls, start):
                reading.matches.append(Match(match.spec, match.calls, match.values, lookup=True))
    return reading


def _match(reading: Reading, spec: OperationStep, calls: list[Json], start: int) -> Match | None:
    operation, mapping = operations()[spec.op], reading.surface.operations.get(spec.op)
    if mapping is None:
        return None
    span = range(start, start + len(mapping.calls))
    if span.stop > len(calls) or not reading.is_free(span):
        return None
    values: Json = {}
    for mapped, call in zip(mapping.calls, calls[start : span.stop], strict=True):
        template, tables = mapped.arguments, mapping.tables
        if call["tool"] != mapped.tool or not _bind(template, call["arguments"], tables, values):
            return None
        if mapped.rows and _may_be_partial(mapped, call):
            return None
    templates = [mapped.arguments for mapped in mapping.calls]
    needed = {name for name in placeholders_in(templates) if "." in name}
    needed |= {*operation.arguments["required"], *mapping.needs} - set(ENTITIES)
    # What a scenario expects of a command holds for that command alone.
    command = spec.args.get("command") or mapping.defaults.get("command")
    if not needed <= values.keys() or values.get("command") != command:
        return None
    return Match(spec, span, values)


def _bind(template: Any, sent: Any, tables: Json, values: Json) -> bool:
    """Whether the template could have become `sent`. Its placeholders' values go in `values`."""
    if isinstance(template, dict):
        return isinstance(sent, dict) and all(
            _bind(each, sent[key], tables, values)
            if key in sent
            else _is_number(each) or placeholders_in(each)
            for key, each in template.items()
        )
    if isinstance(template, list):
        fits = isinstance(sent, list) and len(sent) == len(template)
        return fits and all(
            _bind(a, b, tables, values) for a, b in zip(template, sent, strict=True)
        )
    found = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    if not found:
        # A number is a limit or a deadline: it tunes a call, and does not make it another one.
        return _is_number(sent) if _is_number(template) else bool(template == sent)
    name, encoder = found[1], found[2]
    if name == "timeout":
        return True  # no check of an example reads it
    if encoder == "argv" and isinstance(sent, list) and sent:
        sent = sent[-1]
    if encoder in tables:
        value = next((ours for ours, theirs in tables[encoder].items() if theirs == sent), None)
    else:
        value = _UNDO.get(encoder, str)(sent) if isinstance(sent, str) else None
    return value is not None and values.setdefault(name, value) == value


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _may_be_partial(mapped: MappedCall, call: Json) -> bool:
    """A page of a listing, or one narrowed in a way that we do not map, cannot be held to all."""
    if mapped.next_page:
        following = find(mapped.next_page, payload_of(call), {})
        if any(token is not None for token in following):
            return True
    template = mapped.arguments
    paged = any(
        "page" in placeholders_in(each) and key in call["arguments"]
        for key, each in template.items()
    )
    extra = [each for key, each in call["arguments"].items() if key not in template]
    several = len(objects(dig(call, "tmux", "windows"))) > 1
    return paged or (several and any(strings_in(extra)))
