"""Read files however people saved them. Write them all or nothing, and only over our own."""

import gzip
import json
import os
import re
import tomllib
import zlib
from pathlib import Path
from typing import Any

from harness.support.errors import ConformError, InvalidFile, UsageError

Json = dict[str, Any]

MAX_FILE_BYTES = 256 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")


def read_text(path: Path) -> str:
    """The file's text with LF line ends, from UTF-8, UTF-16 or UTF-32, gzipped or not."""
    data = _read_bytes(path)
    encoding = json.detect_encoding(data)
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
            # One byte more than the limit shows that the file is too large.
            if stream.peek(2).startswith(_GZIP_MAGIC):
                data = gzip.GzipFile(fileobj=stream).read(MAX_FILE_BYTES + 1)
            else:
                data = stream.read(MAX_FILE_BYTES + 1)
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
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(as_bytes(content))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def as_bytes(content: str | bytes) -> bytes:
    if isinstance(content, bytes):
        return content
    # A server's text may hold a lone surrogate, which UTF-8 cannot encode.
    return content.encode("utf-8", "backslashreplace")


def cannot_write(path: Path, error: OSError) -> ConformError:
    return ConformError(
        f"{path}: cannot be written: {error.strerror}.",
        "Free some space or choose a folder that you can write to, then run again.",
    )


def write_json(path: Path, value: object) -> None:
    write_atomic(path, json_text(value))


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def is_partial(path: Path) -> bool:
    """Whether `write_atomic` left this file behind when it was killed."""
    return _PARTIAL.fullmatch(path.name) is not None


def has_signature(path: Path, signature: str) -> bool:
    """Whether `path` is a plain file whose text holds the pattern that marks it as ours."""
    if path.is_symlink() or not path.is_file():
        return False
    try:
        return re.search(signature, read_text(path), re.S) is not None
    except InvalidFile:
        return False


def require_replaceable(
    folder: Path, name: str, signature: str, next_step: str = "Move it, or choose another --out."
) -> None:
    """Raise UsageError if writing `name` in `folder` would replace something that is not ours."""
    path = folder / name
    if parent := unfit_parent(folder, name):
        raise foreign_file(parent, next_step)
    if os.path.lexists(path) and not has_signature(path, signature):
        raise foreign_file(path, next_step)


def unfit_parent(folder: Path, name: str) -> Path | None:
    """The link or the file, if any, that stands where `name` needs a folder."""
    for inner in reversed(Path(name).parents[:-1]):  # outermost first, and without "."
        parent = folder / inner
        if parent.is_symlink() or (parent.exists() and not parent.is_dir()):
            return parent
    return None


def foreign_file(path: Path, next_step: str) -> UsageError:
    return UsageError(
        f"{path} is in the way, and conform did not write it. Nothing was changed.", next_step
    )
