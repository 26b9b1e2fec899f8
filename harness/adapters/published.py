"""Read what a server's own JSON Schema says of a place in a request or a reply.

A "form" is one alternative that a schema allows, with no $ref, allOf, anyOf or oneOf on top.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, Literal

from harness.support.files import Json

ANYTHING: Json = {}
ITEMS = "[]"  # in a path, any item of a list
# A schema that is beyond these is taken to allow anything.
_MOST_FORMS = 64
_MOST_SUBSCHEMAS = 500
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")


class _TooComplex(Exception):
    """The schema has too many parts, or a $ref that cannot be followed."""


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
        words = []
        for form in self.forms:
            words += [choice for choice in choices_of(form) if isinstance(choice, str)]
        return list(dict.fromkeys(words))


class PublishedSchema:
    """A tool's inputSchema or outputSchema. It may be anything, so nothing here raises."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._visits = 0

    def forms(self, schema: Any) -> list[Json]:
        """The alternatives that a part of the schema allows."""
        self._visits = 0
        try:
            return self._expand(schema)
        except (_TooComplex, RecursionError):
            return [ANYTHING]

    def place(self, steps: list[str | None]) -> Place:
        """Follow a path. Each step is a property's name, or None for the items of an array."""
        forms = self.forms(self.root)
        for step in steps:
            inner = []
            for form in forms:
                inner += _schemas_at(form, step)
            if not inner:
                return _missing_place(forms, step)
            forms = []
            for schema in inner[:_MOST_FORMS]:
                forms += self.forms(schema)
        return Place("allowed", forms)

    def _expand(self, schema: Any) -> list[Json]:
        """The forms of a schema. Raises _TooComplex."""
        self._visits += 1
        if self._visits > _MOST_SUBSCHEMAS:
            raise _TooComplex
        if not isinstance(schema, dict):
            return [ANYTHING]
        # A value has to meet every requirement, and may do so by any one of its forms.
        own_keywords = {key: value for key, value in schema.items() if key not in _COMBINING}
        requirements = [[own_keywords]]
        if isinstance(schema.get("$ref"), str):
            requirements.append(self._expand(self._follow(schema["$ref"])))
        for part in _list_at(schema, "allOf"):
            requirements.append(self._expand(part))
        for keyword in ("anyOf", "oneOf"):
            alternatives = []
            for branch in _list_at(schema, keyword):
                alternatives += self._expand(branch)
            if alternatives:
                requirements.append(alternatives)
        if math.prod(map(len, requirements)) > _MOST_FORMS:
            raise _TooComplex
        return [_merged(parts) for parts in itertools.product(*requirements)]

    def _follow(self, reference: str) -> Any:
        # It is imported here because most commands never need it, and would start more slowly.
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


def default_in(forms: list[Json]) -> Any:
    """The default that one of an argument's forms states, or None."""
    for form in forms:
        if form.get("default") is not None:
            return form["default"]
    return None


def required_by(form: Json) -> list[str]:
    return [name for name in _list_at(form, "required") if isinstance(name, str)]


def choices_of(form: Json) -> list[Any]:
    """The only values that the form allows, or [] if it does not list them."""
    return [form["const"]] if "const" in form else _list_at(form, "enum")


def items_of(form: Json) -> Any:
    """The schema of each item of an array. We do not look into a tuple, whose items differ."""
    return ANYTHING if "prefixItems" in form else form.get("items")


def may_be(form: Json, kind: str) -> bool:
    """Whether the form allows that JSON type."""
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


def _missing_place(forms: list[Json], step: str | None) -> Place:
    """The place for a step that none of these forms has."""
    objects = [form for form in forms if may_be(form, "object")]
    nearby: list[str] = []
    for form in objects:
        nearby += properties_of(form)
    is_closed = all(form.get("additionalProperties") is False for form in objects)
    return Place("forbidden" if is_closed else "unlisted", [], step or "[*]", tuple(nearby))


def _merged(parts: tuple[Json, ...]) -> Json:
    """One form for a value that has to fit all of these."""
    merged: Json = {}
    for part in parts:
        properties = dict(properties_of(merged))
        for name, schema in properties_of(part).items():
            if name in properties:
                properties[name] = {"allOf": [properties[name], schema]}
            else:
                properties[name] = schema
        merged = {**merged, **part, "required": [*required_by(merged), *required_by(part)]}
        if properties:
            merged["properties"] = properties
    return merged


def _schemas_at(form: Json, step: str | None) -> list[Any]:
    """A list with the schema of what `step` leads to, or [] if the form has no such thing."""
    if step is None:
        if may_be(form, "array"):
            return [items_of(form)]
        return [ANYTHING] if may_be(form, "object") else []  # [*] also selects an object's values
    if not may_be(form, "object"):
        return []
    if step in properties_of(form):
        return [properties_of(form)[step]]
    return [form.get("additionalProperties")] if takes_any_name(form) else []
