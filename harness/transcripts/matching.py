"""Work back from recorded tool calls to the operations that an adapter would have made them for."""

import re
from dataclasses import dataclass, field
from typing import Any

from harness.adapters.replies import payload_of
from harness.adapters.requests import PLACEHOLDER, placeholders_in
from harness.adapters.selectors import find
from harness.contract.operations import listing_of, operations
from harness.contract.scenarios import Scenario
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.scenario import OperationStep, ScenarioStep, ServerStep
from harness.model.tmux import ENTITIES
from harness.model.wire import dig, objects, strings_in
from harness.support.files import Json


@dataclass(frozen=True)
class Match:
    """Recorded calls that together are one operation."""

    spec: OperationStep  # the scenario's step; for a listing that it does not have, only `op`
    calls: range  # indexes into the transcript's calls
    values: Json  # what the adapter's placeholders stood for
    lookup: bool = False


@dataclass
class Reading:
    """A transcript, read as one scenario through one surface.

    A transcript says neither which example it is nor which surface made its calls. So each pair is
    tried with `read_as`, and the reading with the greatest `fit` is taken.
    """

    scenario: Scenario
    surface: Surface
    matches: list[Match] = field(default_factory=list)
    unshown: list[ScenarioStep] = field(default_factory=list)  # steps that no call matches

    @property
    def fit(self) -> tuple[int, int, int]:
        """How well the scenario and the surface explain the calls, as a key to sort by."""
        # Any transcript may hold a listing, so listings say little about which example it is.
        not_listings = sum(not operations()[match.spec.op].is_listing for match in self.matches)
        return not_listings, -len(self.unshown), len(self.matches)

    def is_free(self, calls: range) -> bool:
        """Whether none of these calls is a part of a match yet."""
        return all(set(calls).isdisjoint(match.calls) for match in self.matches)


def read_as(scenario: Scenario, surface: Surface, calls: list[Json]) -> Reading:
    reading = Reading(scenario, surface)
    cursor = 0
    for spec in scenario.data.steps:
        if isinstance(spec, ServerStep):
            reading.unshown.append(spec)
        elif isinstance(spec, OperationStep):
            if match := _next_match(reading, spec, calls, cursor):
                reading.matches.append(match)
                cursor = match.calls.stop
            else:
                reading.unshown.append(spec)
    # The calls that are left may be listings, made to learn an id.
    for start in range(len(calls)):
        for entity in ENTITIES:  # a listing of panes is tried first, as it says the most
            listing = OperationStep(op=listing_of(entity).name)
            if match := _match_at(reading, listing, calls, start):
                reading.matches.append(Match(listing, match.calls, match.values, lookup=True))
    return reading


def _next_match(
    reading: Reading, spec: OperationStep, calls: list[Json], cursor: int
) -> Match | None:
    """The first match from the cursor on, or else before it: calls may come in another order."""
    for start in [*range(cursor, len(calls)), *range(cursor)]:
        if match := _match_at(reading, spec, calls, start):
            return match
    return None


def _match_at(reading: Reading, spec: OperationStep, calls: list[Json], start: int) -> Match | None:
    """The match, if the adapter would make the calls from `start` on for this step."""
    mapping = reading.surface.operations.get(spec.op)
    if mapping is None:
        return None
    span = range(start, start + len(mapping.calls))
    if span.stop > len(calls) or not reading.is_free(span):
        return None
    values: Json = {}
    for mapped, call in zip(mapping.calls, calls[start : span.stop], strict=True):
        if call["tool"] != mapped.tool:
            return None
        if not _bind(mapped.arguments, call["arguments"], mapping.tables, values):
            return None
        if mapped.rows and _may_be_partial(mapped, call):
            return None
    if not _needed_values(spec.op, mapping) <= values.keys():
        return None
    # What a scenario expects of a command holds for that command alone.
    command = spec.args.get("command") or mapping.defaults.get("command")
    if values.get("command") != command:
        return None
    return Match(spec, span, values)


def _needed_values(operation: str, mapping: OperationMapping) -> set[str]:
    """The placeholders that every use of the mapping fills."""
    templates = [mapped.arguments for mapped in mapping.calls]
    of_targets = {name for name in placeholders_in(templates) if "." in name}
    required = {*operations()[operation].arguments["required"], *mapping.needs}
    return of_targets | (required - set(ENTITIES))


def _bind(template: Any, sent: Any, tables: Json, values: Json) -> bool:
    """Whether the template could have become `sent`. Its placeholders' values go in `values`."""
    if isinstance(template, dict):
        return isinstance(sent, dict) and _bind_object(template, sent, tables, values)
    if isinstance(template, list):
        if not isinstance(sent, list) or len(sent) != len(template):
            return False
        pairs = zip(template, sent, strict=True)
        return all(_bind(item, sent_item, tables, values) for item, sent_item in pairs)
    if _is_number(template):
        # A number is a limit or a deadline: it tunes a call, and does not make it another one.
        return _is_number(sent)
    placeholder = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    if not placeholder:
        return bool(template == sent)
    name = placeholder["name"]
    if name == "timeout":
        return True  # no check of an example reads it
    value = _before_encoding(sent, placeholder["encoder"], tables)
    if value is None:
        return False
    # A placeholder that stands in two places has to have one value.
    return bool(values.setdefault(name, value) == value)


def _bind_object(template: Json, sent: Json, tables: Json, values: Json) -> bool:
    for key, inner in template.items():
        if key in sent:
            if not _bind(inner, sent[key], tables, values):
                return False
        elif not _is_number(inner) and not placeholders_in(inner):
            return False  # the adapter always sends this constant
    return True


def _before_encoding(sent: Any, encoder: str | None, tables: Json) -> str | None:
    """The text that the encoder or table turns into `sent`, or None if there is none."""
    if encoder == "argv" and isinstance(sent, list) and sent:
        sent = sent[-1]
    if encoder in tables:
        for ours, theirs in tables[encoder].items():
            if theirs == sent:
                return str(ours)
        return None
    if not isinstance(sent, str):
        return None
    if encoder == "newline":
        return sent[:-1] if sent.endswith("\n") else None
    if encoder == "regex":
        return re.sub(r"\\(.)", r"\1", sent)
    return sent


def _is_number(value: object) -> bool:
    return type(value) in (int, float)  # isinstance would count a bool


def _may_be_partial(mapped: MappedCall, call: Json) -> bool:
    """Whether a listing may leave out rows, and so cannot be compared with all of tmux."""
    if mapped.next_page:
        tokens = find(mapped.next_page, payload_of(call), {})
        if any(token is not None for token in tokens):
            return True  # another page follows
    sent = call["arguments"]
    for key, template in mapped.arguments.items():
        if key in sent and "page" in placeholders_in(template):
            return True  # another page came before
    # An argument that we do not map may be a filter. With one window, it would hide nothing.
    unmapped = [value for key, value in sent.items() if key not in mapped.arguments]
    has_several_windows = len(objects(dig(call, "tmux", "windows"))) > 1
    return has_several_windows and any(strings_in(unmapped))
