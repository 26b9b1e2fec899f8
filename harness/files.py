"""Read files however people saved them, and write them all or nothing."""

import codecs
import gzip
import json
import os
import tomllib
import zlib
from pathlib import Path
from typing import Any

from harness.errors import ConformError, InvalidFile

Json = dict[str, Any]

MAX_FILE_BYTES = 256 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The file's text with LF line ends, from UTF-8, UTF-16 or UTF-32, gzipped or not."""
    data = _read_bytes(path)
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidFile(
            f"{path}: line {line}: not valid {encoding.removesuffix('-sig').upper()} text.",
            "Save the file as UTF-8.",
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            zipped = stream.peek(2).startswith(_GZIP_MAGIC)
            data = (gzip.GzipFile(fileobj=stream) if zipped else stream).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidFile(
            f"{path}: cannot be read: {cause}.", "Check the path, and that the file is whole."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise InvalidFile(
            f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.",
            "Check that this is the file you meant.",
        )
    return data


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Our files start with an ASCII character, so a zero byte beside it means unmarked UTF-16.
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8-sig"


def read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InvalidFile(f"{path}: not valid TOML: {error}.", "Mend that line.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InvalidFile(
            f"{path}: not valid JSON: {error}.", "Mend that place, or write the file again."
        ) from None


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never sees half a file."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ConformError(
            f"{path}: cannot be written: {error.strerror}.",
            "Free some space or choose a folder that you can write to, then run again.",
        ) from None


def write_json(path: Path, value: object) -> None:
    write_atomic(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
