"""Cache entries: lock, install, health-check, and only then write the marker.

An entry is the folder NAME, with NAME.ready, .files, .log, .lock and .scratch beside it. It is
built where it will stay, because environments hold their own path.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.install import manifest
from harness.install.job import CacheError, Job
from harness.support.files import Json, write_atomic
from harness.support.paths import cache_dir
from harness.support.progress import Progress, silent

# Raise this when the same inputs should give a different entry.
RECIPE = 1
_NAME = re.compile(r"([\w+-]+-[0-9a-f]{16})(\.(ready|files|log|lock|scratch|unavailable|used))?")
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)
# Our own threads take turns here, so that only another process is announced as a wait.
_thread_locks: dict[Path, threading.Lock] = {}


def store() -> Path:
    return cache_dir() / "installs"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii((RECIPE, parts)).encode()).hexdigest()[:16]


class Entry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, label: str, *inputs: object) -> "Entry":
        """The entry for these inputs. The label is for people who look into the cache."""
        readable = re.sub(r"[^A-Za-z0-9+-]", "_", label)[:40]
        # An entry that was moved with its cache would still point at the old place.
        return cls(store() / f"{readable}-{digest(str(store()), label, *inputs)}")

    def beside(self, kind: str) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{kind}")

    def ready(self) -> Json | None:
        """What the install reported, if the entry and all that it mounts are whole."""
        try:
            marker = json.loads(self.beside("ready").read_bytes())
            facts: Json = marker["facts"]
            whole = manifest.inspect(self.folder, self.beside("files"))
            return facts if whole and all(map(self._has, facts.get("mounts", ()))) else None
        except _DAMAGE:
            return None

    def _has(self, mount: str) -> bool:
        path = Path(mount)
        if path.parent == self.folder.parent and path != self.folder:
            return Entry(path).ready() is not None
        return path.exists()

    def provide(self, title: str, build: Callable[[Job], Json], progress: Progress) -> Json:
        """What `build` reported, from now or from an earlier run."""
        if (facts := self.ready()) is not None:
            return facts
        with self.locked(title, progress):
            if (facts := self.ready()) is not None:
                return facts
            if self.beside("ready").exists():
                progress(f"{title}: the cached copy is damaged; installing it again")
            self.discard()
            try:
                self.folder.mkdir()
                with self.job(title, progress) as job:
                    facts = build(job)
                manifest.take(self.folder, self.beside("files"))
                write_atomic(self.beside("ready"), json.dumps({"facts": facts}))
            except BaseException:
                self.discard()
                raise
            return facts

    @contextlib.contextmanager
    def job(self, title: str, progress: Progress) -> Iterator[Job]:
        remove(self.beside("log"))
        remove(self.beside("scratch"))
        try:
            yield Job(title, self.folder, self.beside("scratch"), self.beside("log"), progress)
        finally:
            remove(self.beside("scratch"))

    @contextlib.contextmanager
    def locked(self, title: str, progress: Progress) -> Iterator[None]:
        in_turn = _thread_locks.setdefault(self.folder, threading.Lock())
        with in_turn, self._locked_on_disk(title, progress):
            yield

    @contextlib.contextmanager
    def _locked_on_disk(self, title: str, progress: Progress) -> Iterator[None]:
        import filelock

        lock = filelock.FileLock(self.beside("lock"))
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=1)
            except filelock.Timeout:
                progress(f"{title}: waiting for another install of it to end")
                lock.acquire()
            try:
                yield
            finally:
                lock.release()
        except OSError as error:
            place = error.filename or self.folder
            raise CacheError(
                f"{title}: {place}: {error.strerror or error}.",
                "Check that path, and that the cache has space and can be written; "
                "CONFORM_CACHE moves it.",
            ) from None

    def discard(self) -> None:
        """The marker goes first, so that an interrupted removal leaves nothing that looks whole."""
        for path in (self.beside("ready"), self.beside("files"), self.folder):
            remove(path)

    def remove(self) -> None:
        self.discard()
        for kind in ("scratch", "log", "unavailable", "used", "lock"):
            remove(self.beside(kind))


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except OSError:  # Go and Julia make their folders read-only
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def _entries() -> list[Entry]:
    names = (_NAME.fullmatch(path.name) for path in store().glob("*"))
    found = [Entry(store() / name) for name in sorted({name[1] for name in names if name})]
    # Each of ours has one of these beside it, which a stranger's folder of a like name lacks.
    traces = ("lock", "ready", "log", "unavailable")
    return [entry for entry in found if any(entry.beside(kind).exists() for kind in traces)]


def recheck(progress: Progress) -> None:
    """Check every file of every entry, and forget which downloads have failed."""
    for entry in _entries():
        with contextlib.suppress(OSError):
            entry.beside("unavailable").unlink(missing_ok=True)
        if entry.beside("ready").exists() and not _whole(entry):
            with entry.locked(entry.folder.name, progress):
                if not _whole(entry):
                    progress(f"{entry.folder}: damaged; removing it")
                    entry.discard()


def _whole(entry: Entry) -> bool:
    try:
        return manifest.inspect(entry.folder, entry.beside("files"))
    except _DAMAGE:
        return False


def clean_cache() -> list[Path]:
    """Remove our entries, each once any install of it has ended, and give their folders."""
    removed = []
    for entry in _entries():
        with entry.locked(entry.folder.name, silent):
            if entry.folder.exists():
                removed.append(entry.folder)
            entry.remove()
    with contextlib.suppress(OSError):
        store().rmdir()
    return removed
