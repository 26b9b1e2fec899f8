"""Reduce a listed tool to what a client depends on."""

from harness.adapters.published import PublishedSchema, properties_of
from harness.model.results import Signature
from harness.model.wire import dig
from harness.support.files import Json


def signature_of(tool: Json) -> Signature:
    schema = PublishedSchema(dig(tool, "inputSchema"))
    signature = Signature(required=[], types={}, defaults={}, choices={})
    for form in schema.forms(schema.root)[:1]:
        signature["required"] = sorted(_texts_in(form.get("required")))
        for name, argument in properties_of(form).items():
            _add_argument(signature, name, schema, argument)
    if isinstance(dig(tool, "outputSchema"), dict):
        output = PublishedSchema(tool["outputSchema"])
        fields: set[str] = set()
        for form in output.forms(output.root):
            fields.update(properties_of(form))
        signature["fields"] = sorted(fields)
    return signature


def _add_argument(
    signature: Signature, name: str, schema: PublishedSchema, argument: object
) -> None:
    """To a client, an argument that may be null is one that may be left out."""
    types: set[str] = set()
    for form in schema.forms(argument):
        types.update(_texts_in(form.get("type")))
        if isinstance(form.get("enum"), list):
            choices = [each for each in form["enum"] if each is not None]
            signature["choices"].setdefault(name, []).extend(choices)
    signature["types"][name] = sorted(types - {"null"})
    if dig(argument, "default") is not None:
        signature["defaults"][name] = dig(argument, "default")


def _texts_in(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]
