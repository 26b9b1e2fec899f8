"""Hold our own files to the JSON Schemas in contracts/schemas/, with errors a person can use."""

import functools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from harness.support.errors import InvalidFile, did_you_mean
from harness.support.files import Json
from harness.support.paths import CONTRACTS

if TYPE_CHECKING:
    from jsonschema import ValidationError

FORMAT = 1
_SPELLINGS = {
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
    version = data.get("format") if isinstance(data, dict) else None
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
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return InvalidFile(f"{path}: {key.lstrip('.') or 'top level'}: {cause}.", next_step)


def _unknown_key(error: "ValidationError") -> str | None:
    if error.validator != "additionalProperties" or not isinstance(error.schema, dict):
        return None
    known = error.schema.get("properties", {})
    return next((key for key in cast(Json, error.instance) if key not in known), None)


def _explain(error: "ValidationError") -> tuple[str, str]:
    schema = error.schema if isinstance(error.schema, dict) else {}
    if (key := _unknown_key(error)) is not None:
        return f"unknown key {key!r}", did_you_mean(key, schema.get("properties", {}))
    if error.validator == "enum":
        choices = map(str, schema["enum"])
        return f"{error.instance!r:.80} is not allowed", did_you_mean(str(error.instance), choices)
    if error.validator == "required":
        return error.message, "Add that key."
    message = re.sub(r"^(.{80}).{20,}( is not .*)$", r"\1...\2", error.message, flags=re.S)
    spelling = _SPELLINGS.get(str(error.validator_value)) if error.validator == "type" else None
    return message[:300], schema.get("description", spelling or "Correct that value.")
