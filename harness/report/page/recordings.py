"""Read a recording of a run that may have come from anywhere."""

from collections.abc import Callable
from pathlib import Path

from msgspec import ValidationError

from harness.model.recording import Recording, as_recording
from harness.report.private import PrivatePaths
from harness.support.errors import InvalidFile
from harness.support.files import read_json, read_text


def from_recording(
    folder: Path, name: str, paths: PrivatePaths, show: Callable[[Recording], str]
) -> str:
    """Read the named recording with its paths hidden, and give what `show` makes of it.

    Raises InvalidFile if the recording is outside the folder, is damaged, or cannot be shown.
    """
    path = folder / name
    if "\0" in name or not path.resolve().is_relative_to(folder.resolve()):
        raise InvalidFile(f"{path}: it is outside the run's folder.")
    text = read_text(path)
    try:
        return show(paths.read_recording(text))
    except (
        ValidationError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
    ) as error:
        # Checking the schema costs more than showing it, so that is done only to explain an error.
        as_recording(read_json(path), path)
        raise InvalidFile(f"{path}: it cannot be drawn: {error!r:.200}.") from None
