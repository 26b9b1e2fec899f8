"""Whether an adapter still describes the tools that a server lists."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.adapters import published, selectors
from harness.adapters.published import Place, PublishedSchema
from harness.adapters.requests import PLACEHOLDER, placeholders_in
from harness.model.adapter import MappedCall, OperationMapping
from harness.model.wire import dig
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.text import brief

# Of a tool's alternative forms, we compare with the nearest. A constant such as `kind` says most.
_WRONG_CONSTANT = 100


class _Misfit(NamedTuple):
    """One way in which a template of arguments does not agree with an inputSchema."""

    words: str
    weight: int = 1  # how strongly it says that this is not the form which the adapter meant


class ReplyDrift(NamedTuple):
    """A selector or table that does not agree with a tool's outputSchema."""

    words: str
    is_certain: bool  # False where every reply may still be read


def drift(mapping: OperationMapping, tools: dict[str, Json]) -> list[str]:
    """Where a mapping names a tool, an argument or a value that tools/list does not."""
    problems = []
    for call in mapping.calls:
        if not call.calls_a_tool:
            continue
        name = call.tool
        if name not in tools:
            problems.append(f"the server has no tool {name!r}. {did_you_mean(name, tools)}")
            continue
        schema = PublishedSchema(dig(tools[name], "inputSchema"))
        checker = _RequestChecker(schema, mapping.tables)
        for misfit in checker.misfits(call.arguments, schema.root, ""):
            problems.append(f"{name} {misfit.words}")
    return problems


class _RequestChecker:
    """Compares a template of arguments with an inputSchema."""

    def __init__(self, schema: PublishedSchema, tables: Json) -> None:
        self._schema = schema
        self._tables = tables

    def misfits(self, template: Any, part: Any, place: str) -> list[_Misfit]:
        """How the template departs from the nearest form that this part of the schema allows.

        `place` is the template's dotted path among the arguments, for the messages.
        """
        forms = self._schema.forms(part)
        if isinstance(template, dict):
            objects = [form for form in forms if published.may_be(form, "object")]
            found = [self._of_object(template, form, place) for form in objects]
        elif isinstance(template, list):
            arrays = [form for form in forms if published.may_be(form, "array")]
            found = [self._of_array(template, form, place) for form in arrays]
        else:
            found = [self._of_value(template, forms, place)]
        return min(found, key=_total_weight, default=[])

    def _of_object(self, template: Json, form: Json, place: str) -> list[_Misfit]:
        accepted = published.properties_of(form)
        prefix = f"{place}." if place else ""
        found = []
        for key, inner in template.items():
            if key in accepted:
                found += self.misfits(inner, accepted[key], prefix + key)
            elif not published.takes_any_name(form):
                advice = did_you_mean(key, accepted)
                found.append(_Misfit(f"has no argument {prefix + key!r}. {advice}"))
        for key in dict.fromkeys(published.required_by(form)):
            if key not in template:
                words = f"requires {prefix + key!r}, which the adapter does not send."
                found.append(_Misfit(words))
        return found

    def _of_array(self, template: list[Any], form: Json, place: str) -> list[_Misfit]:
        found = []
        for item in template:
            found += self.misfits(item, published.items_of(form), place)
        return found

    def _of_value(self, template: Any, forms: list[Json], place: str) -> list[_Misfit]:
        choices = []
        for form in forms:
            if form.get("type") == "null":
                continue  # this form only makes the argument optional
            if not published.choices_of(form):
                return []  # this form does not list its values, so any may be right
            choices += published.choices_of(form)
        if not choices:
            return []
        found = []
        for value in self._constants_in(template):
            if value not in choices:
                advice = did_you_mean(str(value), map(str, choices))
                found.append(_Misfit(f"takes no {place} {value!r}. {advice}", _WRONG_CONSTANT))
        return found

    def _constants_in(self, template: Any) -> list[Any]:
        """What the adapter itself would send there, as opposed to a scenario's value."""
        if not placeholders_in(template):
            return [template]
        whole = PLACEHOLDER.fullmatch(template)
        if not whole:
            return []
        table = self._tables.get(whole["encoder"], {})
        return list(table.values())


def _total_weight(misfits: list[_Misfit]) -> int:
    return sum(misfit.weight for misfit in misfits)


def reply_drift(mapping: OperationMapping, tools: dict[str, Json]) -> Iterator[ReplyDrift]:
    """Where a mapping reads a path that the outputSchema lacks, or cannot read one of its words."""
    for call in mapping.calls:
        places = {}
        for selector in call.result.values():
            places[selector] = place_of(call, selector, tools)
        for selector in call.summary.values():
            places[selector] = _place(call, [selectors.split(selector).path], tools)
        if call.next_page:
            places[call.next_page] = _place(call, [call.next_page], tools)
        for selector, place in places.items():
            if problem := _selector_drift(call.tool, selector, place, mapping.tables):
                yield problem


def _selector_drift(tool: str, selector: str, place: Place, tables: Json) -> ReplyDrift | None:
    path, decoder = selectors.split(selector)
    if place.status != "allowed":
        words = f"{tool}'s outputSchema has no {place.name!r} for {path}."
        if place.nearby:
            words += f" {did_you_mean(place.name, place.nearby)}"
        return ReplyDrift(words.strip(), is_certain=place.status == "forbidden")
    if decoder not in tables:
        return None
    unknown = sorted(set(place.words) - set(tables[decoder]))
    if not unknown:
        return None
    words = f"{tool} can give {brief(unknown)} at {path}, which table {decoder} lacks."
    # The server may never give that word. If a reply does, the clause adapter.replies reports it.
    return ReplyDrift(words, is_certain=False)


def place_of(call: MappedCall, selector: str, tools: dict[str, Json]) -> Place:
    """What the tool's outputSchema says of the place that one of the call's `result` reads."""
    start = call.rows or call.within or "$"
    return _place(call, [start, selectors.split(selector).path], tools)


def _place(call: MappedCall, paths: list[str], tools: dict[str, Json]) -> Place:
    """What the tool's outputSchema says of the place that these paths lead to, in turn."""
    undescribed = Place("allowed", [published.ANYTHING])
    if call.payload != "structured":
        return undescribed  # an outputSchema is only about structured content
    steps: list[str | None] = []
    for path in paths:
        if selectors.split(path).decoder:
            return undescribed  # rows that a decoder makes are in no schema
        more = selectors.steps_of(path)
        if more is None:
            return undescribed
        steps += more
    return PublishedSchema(dig(tools, call.tool, "outputSchema")).place(steps)
