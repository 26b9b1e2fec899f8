"""What a checkout keeps between installs: its copy, its build output, and a list of its builds."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness.install.cache import CacheEntry, remove, store, temporary_job
from harness.install.confinement import remove_unsafe_files
from harness.install.job import CacheError, Job
from harness.support.files import write_atomic
from harness.support.progress import Progress

DEPENDENCIES = "checkout-dependencies"  # labels an entry that some builds of one checkout share


class Workspace:
    """The lasting folder in which a port is built from these checkouts, one build at a time."""

    def __init__(self, port: str, checkouts: list[Path]) -> None:
        self._entry = CacheEntry.of(f"{port}-work", *map(str, checkouts))
        self.folder = self._entry.folder

    @contextlib.contextmanager
    def building(self, build: CacheEntry, title: str, progress: Progress) -> Iterator[Job]:
        """A job whose home and mirrors are the same every time, or cargo would compile anew."""
        with self._entry.locked(title, progress):
            # What a first install left when it failed may be the cause of that failure.
            finished = self._entry.beside("finished")
            if not finished.exists():
                remove(self.folder)
            self.folder.mkdir(exist_ok=True)
            temporary = self._entry.beside("scratch")
            with temporary_job(title, build, temporary, progress, self._seed()) as job:
                job.writable.append(self.folder)
                remove_unsafe_files(job.access)  # the last build may have been killed in mid-step
                try:
                    yield job
                except CacheError:
                    remove(finished)
                    raise
            finished.touch()

    def _seed(self) -> bytes:
        """The secret from which the relay makes its addresses, the same for every build."""
        file = self._entry.beside("seed")
        if not file.exists():
            file.touch(mode=0o600)
            file.write_bytes(os.urandom(16))
        return file.read_bytes()

    def keep_only(
        self, build: CacheEntry, mounts: list[str], title: str, progress: Progress
    ) -> None:
        """Remove the checkout's other builds, and the dependencies that only they had."""
        with self._entry.locked(title, progress):
            listing = self._entry.beside("builds")
            try:
                builds: dict[str, list[str]] = json.loads(listing.read_bytes())
            except (OSError, ValueError):
                builds = {}
            # The listing has each build's name, with the names of the dependencies that it uses.
            names = [Path(mount).name for mount in mounts]
            builds[build.folder.name] = [name for name in names if name.startswith(DEPENDENCIES)]
            kept = {}
            unused = set()
            for name, dependencies in builds.items():
                if name != build.folder.name and CacheEntry(store() / name).remove_unless_used():
                    unused.update(dependencies)
                else:
                    kept[name] = dependencies
            for name in unused.difference(*kept.values()):
                CacheEntry(store() / name).remove_unless_used()
            write_atomic(listing, json.dumps(kept))
