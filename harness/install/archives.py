"""Programs from their makers' own archives, each pinned by hash in archives.toml."""

import os
import re
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.install import conda
from harness.install.cache import CacheEntry
from harness.install.checkout import unpack
from harness.install.download import download, file_name
from harness.install.job import Job
from harness.support import secrets
from harness.support.errors import InstallError, InvalidFile
from harness.support.files import Json, read_toml
from harness.support.progress import Progress

PINS = Path(__file__).with_name("archives.toml")
PINS_VARIABLE = "CONFORM_ARCHIVE_PINS"
# What each value of a pin must look like. None may lead out of the folder that it is used in.
_FORMS = {
    "version": r"\d[\w.]*",
    "program": r"\w[\w.+-]*(/\w[\w.+-]*)*",
    "address": r"https?://\S+/\w[\w.+-]*",
    "sha256": r"[0-9a-f]{64}",
}

_PIN_ADVICE = "Give `version` and `program`, and a table with `address` and `sha256` per platform."


@dataclass(frozen=True)
class Archive:
    """One platform's tar archive of a program. `provide` downloads it into the cache."""

    name: str
    platform: str  # as conda spells it
    version: str
    program: str
    address: str
    sha256: str
    is_users: bool  # the user pinned it, so it is taken even where conda-forge has a build

    @property
    def file(self) -> str:
        return file_name(self.address)

    @property
    def entry(self) -> CacheEntry:
        return CacheEntry.of(f"{self.name}-archive", self.sha256, self.program)

    def provide(self, finish: Callable[[Job], Json], progress: Progress) -> Json:
        """Unpack it into its entry, and give what `finish`, its health check, reported."""

        def build(job: Job) -> Json:
            file = download(job, self.address, self.sha256)
            job.progress(f"{job.title}: unpacking {self.file}")
            advice = "Check the pin: it must name a tar archive, and the program in it."
            try:
                with tarfile.open(file) as archive:
                    unpack(archive, job.folder)
            except (tarfile.TarError, EOFError) as error:
                cause = str(error).splitlines()[0]
                raise InstallError(f"{self.file} cannot be unpacked: {cause}", advice) from None
            if not (job.folder / self.program).is_file():
                raise InstallError(f"{self.file} holds no {self.program}.", advice)
            return finish(job)

        return self.entry.provide(self.name, build, progress)


def users_pins() -> Path | None:
    chosen = os.environ.get(PINS_VARIABLE)
    return Path(chosen).expanduser() if chosen else None


def all_archives() -> list[Archive]:
    """The archives for every platform. A name in the user's pins replaces that name in ours."""
    by_name = _read_pins(PINS)
    if path := users_pins():
        by_name |= _read_pins(path)
    found = []
    for archives in by_name.values():
        found += archives
    return found


def find_archive(name: str) -> Archive | None:
    """The archive of that name for this machine's platform."""
    for archive in all_archives():
        if archive.name == name and archive.platform == conda.subdir():
            return archive
    return None


def _read_pins(path: Path) -> dict[str, list[Archive]]:
    by_name = {}
    for name, table in read_toml(path).items():
        # Every key that is not a value of a pin names a platform.
        platforms = table.keys() - _FORMS.keys() if isinstance(table, dict) else set()
        if not platforms:
            raise InvalidFile(f"{path}: {name}: no platform is pinned.", _PIN_ADVICE)
        by_name[name] = [_read_pin(path, name, platform, table) for platform in sorted(platforms)]
    return by_name


def _read_pin(path: Path, name: str, platform: str, table: Json) -> Archive:
    """A value may be in the platform's own table, or above it for all platforms."""
    given = {}
    if isinstance(table[platform], dict):
        given = {**table, **table[platform]}
    values = {}
    for key, form in _FORMS.items():
        value = given.get(key)
        if not isinstance(value, str) or not re.fullmatch(form, value):
            cause = f"`{key}` is missing or malformed"
            raise InvalidFile(f"{path}: {name}.{platform}: {cause}.", _PIN_ADVICE)
        values[key] = value
    archive = Archive(name, platform, **values, is_users=path != PINS)
    if archive.is_users:  # its address may be a private mirror's
        secrets.remember_address(PINS_VARIABLE, archive.address.rpartition("/")[0])
    return archive
