"""What a checkout keeps between installs: its copy, its build output, and a list of its builds."""

import contextlib
import fcntl
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harness.install.cache import Entry, remove, store
from harness.install.job import CacheError, Job
from harness.support.files import write_atomic
from harness.support.progress import Progress

DEPENDENCIES = "checkout-dependencies"  # labels an entry that some builds of one checkout share
# The build of each checkout that this process uses. The lock on it lasts until we exit.
_in_use: dict[Path, IO[bytes]] = {}


class Workspace:
    def __init__(self, port: str, checkout: Path) -> None:
        self._entry = Entry.of(f"{port}-work", str(checkout))
        self.folder = self._entry.folder

    def use(self, build: Entry) -> None:
        """Keep other runs from removing this build, as they would once the checkout changes."""
        with contextlib.suppress(OSError):  # a cache that cannot be written is never pruned
            store().mkdir(parents=True, exist_ok=True)
            mark = build.beside("used").open("ab")
            fcntl.flock(mark, fcntl.LOCK_SH)
            if earlier := _in_use.get(self.folder):
                earlier.close()
            _in_use[self.folder] = mark

    @contextlib.contextmanager
    def building(self, job: Job) -> Iterator[Job]:
        """A job whose home has the same path every time. Else cargo would compile all again."""
        with self._entry.locked(job.title, job.progress):
            # What a first install left when it failed may be the cause of that failure.
            finished = self.folder / "finished"
            if not finished.exists():
                remove(self.folder)
            self.folder.mkdir(exist_ok=True)
            self._entry.beside("log").touch()
            scratch = self._entry.beside("scratch")
            remove(scratch)
            try:
                yield Job(job.title, job.folder, scratch, job.log, job.progress)
            except CacheError:
                remove(finished)
                raise
            finally:
                remove(scratch)
            finished.touch()

    def keep_only(self, build: Entry, mounts: list[str], title: str, progress: Progress) -> None:
        """Remove the checkout's other builds, and the dependencies that only they had."""
        with self._entry.locked(title, progress):
            listing = self.folder / "builds.json"
            try:
                builds: dict[str, list[str]] = json.loads(listing.read_bytes())
            except (OSError, ValueError):
                builds = {}
            names = [Path(mount).name for mount in mounts]
            builds[build.folder.name] = [name for name in names if name.startswith(DEPENDENCIES)]
            kept, unused = {}, set()
            for name, dependencies in builds.items():
                if name != build.folder.name and _remove_unless_used(Entry(store() / name)):
                    unused.update(dependencies)
                else:
                    kept[name] = dependencies
            for name in unused.difference(*kept.values()):
                Entry(store() / name).remove()
            write_atomic(listing, json.dumps(kept))


def _remove_unless_used(build: Entry) -> bool:
    with build.beside("used").open("ab") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        build.remove()
        return True
