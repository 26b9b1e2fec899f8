"""Hold our own files to the JSON Schemas in contracts/schemas/, with errors a person can use."""

import functools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.support.errors import InvalidFile, did_you_mean
from harness.support.files import Json
from harness.support.paths import CONTRACTS

if TYPE_CHECKING:
    from jsonschema import ValidationError

FORMAT = 1
_ADVICE_BY_TYPE = {
    "string": 'Write it as text in quotes, as in "3.3".',
    "array": 'Write it as a list, as in ["a", "b"]. A list of TOML tables takes [[two brackets]].',
}


@functools.cache
def own_schema(name: str) -> Json:
    schema: Json = json.loads((CONTRACTS / "schemas" / f"{name}.json").read_bytes())
    return schema


def validate_file(data: Any, schema_name: str, path: Path) -> None:
    """Raise InvalidFile, naming the file, the key and the cause, unless `data` fits."""
    refuse_newer(data, path)
    validate_part(data, own_schema(schema_name), path)


def refuse_newer(data: Any, path: Path, newest: int = FORMAT) -> None:
    if not isinstance(data, dict):
        return
    version = data.get("format")
    if isinstance(version, int) and version > newest:
        raise InvalidFile(
            f"{path}: format {version} is newer than this harness, which reads format {newest}.",
            "Upgrade libtmux-conform.",
        )


def validate_part(data: Any, schema: Json, path: Path, place: Iterable[str | int] = ()) -> None:
    """Like `validate_file`, for the value at `place` in the file."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    errors = list(Draft202012Validator(schema).iter_errors(data))
    # A misspelt key also leaves a required one missing; the misspelling is the better clue.
    misspelt = [error for error in errors if _unknown_key(error) is not None]
    if error := best_match(misspelt or errors):
        cause, next_step = _explain(error)
        raise invalid_key(path, [*place, *error.absolute_path], cause, next_step)


def invalid_key(path: Path, place: Iterable[str | int], cause: str, next_step: str) -> InvalidFile:
    """The error for the value at `place`, which it writes as in `steps[2].args`."""
    key = ""
    for part in place:
        if isinstance(part, int):
            key += f"[{part}]"
        else:
            key += f".{part}"
    key = key.lstrip(".") or "top level"
    return InvalidFile(f"{path}: {key}: {cause}.", next_step)


def _unknown_key(error: "ValidationError") -> str | None:
    """The first key that the schema does not allow, if that is what the error is about."""
    if error.validator != "additionalProperties":
        return None
    if not isinstance(error.schema, dict) or not isinstance(error.instance, dict):
        return None
    known = error.schema.get("properties", {})
    for key in error.instance:
        if key not in known:
            return str(key)
    return None


def _explain(error: "ValidationError") -> tuple[str, str]:
    """The cause and the next step."""
    schema = error.schema if isinstance(error.schema, dict) else {}
    if (key := _unknown_key(error)) is not None:
        return f"unknown key {key!r}", did_you_mean(key, schema.get("properties", {}))
    if error.validator == "enum":
        choices = map(str, schema["enum"])
        return f"{error.instance!r:.80} is not allowed", did_you_mean(str(error.instance), choices)
    if error.validator == "required":
        return error.message, "Add that key."
    # jsonschema starts its message with the whole value. Cut that, so that the reason still fits.
    message = re.sub(r"^(.{80}).{20,}( is not .*)$", r"\1...\2", error.message, flags=re.S)
    advice = "Correct that value."
    if error.validator == "type":
        advice = _ADVICE_BY_TYPE.get(str(error.validator_value), advice)
    return message[:300], schema.get("description", advice)
