"""Reduce a listed tool to what a client depends on."""

from typing import Any

from harness.adapters.published import PublishedSchema, properties_of
from harness.model.coverage import Signature
from harness.model.wire import dig
from harness.support.files import Json


def signature_of(tool: Json) -> Signature:
    schema = PublishedSchema(dig(tool, "inputSchema"))
    required: list[str] = []
    arguments: Json = {}
    if forms := schema.forms(schema.root):
        required = sorted(_texts_in(forms[0].get("required")))
        arguments = properties_of(forms[0])

    types: dict[str, list[str]] = {}
    defaults: Json = {}
    choices: dict[str, list[Any]] = {}
    for name, argument in arguments.items():
        # To a client, an argument that may be null is one that may be left out.
        named_types: set[str] = set()
        for form in schema.forms(argument):
            named_types.update(_texts_in(form.get("type")))
            if isinstance(form.get("enum"), list):
                values = [each for each in form["enum"] if each is not None]
                choices.setdefault(name, []).extend(values)
        types[name] = sorted(named_types - {"null"})
        if dig(argument, "default") is not None:
            defaults[name] = dig(argument, "default")
    return Signature(required, types, defaults, choices, _result_fields(tool))


def _result_fields(tool: Json) -> list[str] | None:
    """The fields that the tool's outputSchema names, or None if it has none."""
    if not isinstance(dig(tool, "outputSchema"), dict):
        return None
    output = PublishedSchema(tool["outputSchema"])
    fields: set[str] = set()
    for form in output.forms(output.root):
        fields.update(properties_of(form))
    return sorted(fields)


def _texts_in(value: object) -> list[str]:
    """The strings in a schema's keyword, which may hold one value or a list of them."""
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]
