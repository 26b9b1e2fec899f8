"""Read what a server's own JSON Schema says of a place in a request or a reply."""

import itertools
from dataclasses import dataclass
from typing import Any, Literal

from harness.support.files import Json

ANYTHING: Json = {}
# A schema that is beyond these is taken to allow anything.
_MOST_FORMS = 64
_MOST_SUBSCHEMAS = 500
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")


class _TooComplex(Exception):
    pass


@dataclass(frozen=True)
class Place:
    """What the schema says of one path in a reply.

    An `unlisted` path is in no list of properties, though the schema does not forbid it.
    """

    status: Literal["allowed", "unlisted", "forbidden"]
    forms: list[Json]
    name: str = ""  # where the path leaves the schema
    nearby: tuple[str, ...] = ()  # the names that the schema has there

    @property
    def words(self) -> list[str]:
        """The strings that the schema lists as its values."""
        choices = [choice for form in self.forms for choice in choices_of(form)]
        return list(dict.fromkeys(choice for choice in choices if isinstance(choice, str)))


class PublishedSchema:
    """A tool's inputSchema or outputSchema. It may be anything, so nothing here raises."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._visits = 0

    def forms(self, schema: Any) -> list[Json]:
        """The alternatives that a part of the schema allows, each with no $ref or oneOf on top."""
        self._visits = 0
        try:
            return self._spread(schema)
        except (_TooComplex, RecursionError):
            return [ANYTHING]

    def place(self, steps: list[str | None]) -> Place:
        """Follow a path. Each step is a property's name, or None for the items of an array."""
        forms = self.forms(self.root)
        for step in steps:
            inner = [schema for form in forms for schema in _inside(form, step)]
            if not inner:
                objects = [form for form in forms if may_be(form, "object")]
                is_closed = all(form.get("additionalProperties") is False for form in objects)
                nearby = tuple(name for form in objects for name in properties_of(form))
                return Place("forbidden" if is_closed else "unlisted", [], step or "[*]", nearby)
            forms = [form for schema in inner[:_MOST_FORMS] for form in self.forms(schema)]
        return Place("allowed", forms)

    def _spread(self, schema: Any) -> list[Json]:
        self._visits += 1
        if self._visits > _MOST_SUBSCHEMAS:
            raise _TooComplex
        if not isinstance(schema, dict):
            return [ANYTHING]
        choices = [[{key: value for key, value in schema.items() if key not in _COMBINING}]]
        if isinstance(schema.get("$ref"), str):
            choices.append(self._spread(self._follow(schema["$ref"])))
        for part in _list_at(schema, "allOf"):
            choices.append(self._spread(part))
        for keyword in ("anyOf", "oneOf"):
            if branches := _list_at(schema, keyword):
                choices.append([form for branch in branches for form in self._spread(branch)])
        combinations = list(itertools.islice(itertools.product(*choices), _MOST_FORMS + 1))
        if len(combinations) > _MOST_FORMS:
            raise _TooComplex
        return [_merged(parts) for parts in combinations]

    def _follow(self, reference: str) -> Any:
        from referencing import Registry
        from referencing.jsonschema import DRAFT202012

        try:
            resolver = Registry().resolver_with_root(DRAFT202012.create_resource(self.root))
            return resolver.lookup(reference).contents
        except Exception:  # it raises all sorts on a schema that is not one
            raise _TooComplex from None


def properties_of(form: Json) -> Json:
    properties = form.get("properties")
    return properties if isinstance(properties, dict) else {}


def required_by(form: Json) -> list[str]:
    return [name for name in _list_at(form, "required") if isinstance(name, str)]


def choices_of(form: Json) -> list[Any]:
    """The only values that it allows; empty if it does not list them."""
    return [form["const"]] if "const" in form else _list_at(form, "enum")


def may_be(form: Json, kind: str) -> bool:
    stated = form.get("type", kind)
    return kind in stated if isinstance(stated, list) else bool(stated == kind)


def takes_any_name(form: Json) -> bool:
    """Whether it is a map, or an object of which the schema says nothing."""
    others = form.get("additionalProperties")
    if form.get("patternProperties") or (isinstance(others, dict) and others):
        return True
    return not isinstance(form.get("properties"), dict) and others is not False


def _list_at(schema: Json, keyword: str) -> list[Any]:
    found = schema.get(keyword)
    return found if isinstance(found, list) else []


def _merged(parts: tuple[Json, ...]) -> Json:
    merged: Json = {}
    for part in parts:
        properties = dict(properties_of(merged))
        for name, schema in properties_of(part).items():
            is_shared = name in properties
            properties[name] = {"allOf": [properties[name], schema]} if is_shared else schema
        merged = {**merged, **part, "required": [*required_by(merged), *required_by(part)]}
        if properties:
            merged["properties"] = properties
    return merged


def _inside(form: Json, step: str | None) -> list[Any]:
    """The schema of what `step` leads to, if the form has such a thing."""
    if step is None:
        if may_be(form, "array"):
            return [ANYTHING if "prefixItems" in form else form.get("items")]
        return [ANYTHING] if may_be(form, "object") else []  # [*] also selects an object's values
    if not may_be(form, "object"):
        return []
    if step in properties_of(form):
        return [properties_of(form)[step]]
    return [form.get("additionalProperties")] if takes_any_name(form) else []
