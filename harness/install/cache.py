"""Cache entries: lock, install, health-check, and only then write the marker.

An entry is the folder NAME, with files such as NAME.ready and NAME.log beside it, where a package's
code cannot reach them. It is built where it will stay, because environments hold their own path.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness.install import in_use, integrity
from harness.install.job import CacheError, Job
from harness.support.errors import InstallError
from harness.support.files import Json, write_atomic
from harness.support.paths import cache_dir
from harness.support.progress import Progress, silent

# Raise this when the same inputs should give a different entry, or the files beside one change.
# Each recipe has a folder of its own, so that no release repairs or removes the entries of another.
RECIPE = 2
# The suffixes of the files beside an entry.
_BESIDE = (
    "ready",  # the marker, which holds what the install reported
    "files",  # the listing by which damage is noticed
    "scratch",  # the temporary folder of an install that is under way
    "log",
    "unavailable",  # says that conda-forge failed lately
    "builds",  # for a workspace: the entries that were built in it
    "finished",  # for a workspace: says that a build has succeeded in it
    "seed",  # for a workspace: keeps the relay's addresses the same
)
_LOCKS = ("used", "lock")
_NAME = re.compile(rf"([\w+-]+-[0-9a-f]{{16}})(\.({'|'.join(_BESIDE + _LOCKS)}))?")
_CHECKING_SECONDS = 5  # another run needs less than this to check an entry
# What reading a missing, cut or misshapen marker or listing can raise.
_ERRORS_OF_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)
# Our own threads take turns here, so that only another process is announced as a wait.
_thread_locks: dict[Path, threading.Lock] = {}


def store() -> Path:
    return cache_dir() / f"v{RECIPE}" / "installs"


def stores_of_other_releases() -> list[Path]:
    """Their folders. We cannot tell whether a run is using those, so we never change them."""
    found = [*cache_dir().glob("installs"), *cache_dir().glob("v[0-9]*/installs")]
    return sorted(folder for folder in found if folder != store())


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii((RECIPE, parts)).encode()).hexdigest()[:16]


class CacheEntry:
    """One folder of the cache. Name it with `CacheEntry.of`, and fill it with `provide`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, label: str, *inputs: object) -> "CacheEntry":
        """The entry for these inputs. The label is for people who look into the cache."""
        readable = re.sub(r"[^A-Za-z0-9+-]", "_", label)[:40]
        # An entry that was moved with its cache would still point at the old place.
        return cls(store() / f"{readable}-{digest(str(store()), label, *inputs)}")

    def beside(self, kind: str) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{kind}")

    def ready(self) -> Json | None:
        """What the install reported, if the entry and all that it mounts are whole.

        From then on this process counts as using them.
        """
        if not self.beside("ready").exists():
            return None
        self.hold()
        facts = self._facts_if_whole()
        if facts is None:
            self.release()
        return facts

    def hold(self) -> None:
        """Keep other runs from removing the entry, until `release` or our exit."""
        in_use.hold(self.beside("used"))

    def release(self) -> None:
        in_use.release(self.beside("used"))

    def _facts_if_whole(self) -> Json | None:
        try:
            marker = json.loads(self.beside("ready").read_bytes())
            facts: Json = marker["facts"]
            if not integrity.matches_listing(self.folder, self.beside("files")):
                return None
            for mount in facts.get("mounts", ()):
                if not self._can_mount(Path(mount)):
                    return None
            return facts
        except _ERRORS_OF_DAMAGE:
            return None

    def _can_mount(self, path: Path) -> bool:
        is_another_entry = path.parent == self.folder.parent and path != self.folder
        if is_another_entry:
            return CacheEntry(path).ready() is not None
        return path.exists()

    def provide(self, title: str, build: Callable[[Job], Json], progress: Progress) -> Json:
        """Fill the entry with `build`, unless it is ready. Gives what `build` reported."""
        if (facts := self.ready()) is not None:
            return facts
        with self.locked(title, progress):
            # Another run may have installed it while we waited for the lock.
            if (facts := self.ready()) is not None:
                return facts
            if self.beside("ready").exists():
                progress(f"{title}: the cached copy is damaged; installing it again")
            self.release()  # or our own use would count against the removal
            if not self.discard_unless_used(_CHECKING_SECONDS):
                raise InstallError(
                    f"{title}: the cached copy is damaged, and another run is using it.",
                    "Run again once that has ended, or give this run a CONFORM_CACHE of its own.",
                )
            return self._install(title, build, progress)

    def _install(self, title: str, build: Callable[[Job], Json], progress: Progress) -> Json:
        self.hold()
        try:
            self.folder.mkdir()
            with self.job(title, progress) as job:
                facts = build(job)
            integrity.write_listing(self.folder, self.beside("files"))
            # The marker comes last, so that an interrupted install never counts.
            write_atomic(self.beside("ready"), json.dumps({"facts": facts}))
        except BaseException:
            self._discard()
            self.release()
            raise
        return facts

    @contextlib.contextmanager
    def job(self, title: str, progress: Progress) -> Iterator[Job]:
        remove(self.beside("log"))
        with temporary_job(title, self, self.beside("scratch"), progress) as job:
            yield job

    @contextlib.contextmanager
    def locked(self, title: str, progress: Progress) -> Iterator[None]:
        """Keep every other thread and process from installing or removing the entry."""
        thread_lock = _thread_locks.setdefault(self.folder, threading.Lock())
        with thread_lock, self._locked_on_disk(title, progress):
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

    def discard_unless_used(self, seconds: float = 0) -> bool:
        """Remove the entry's content. False if another run is using it."""
        with in_use.exclusive(self.beside("used"), seconds) as is_unused:
            if is_unused:
                self._discard()
            return is_unused

    def remove_unless_used(self) -> bool:
        """Remove the entry and all that is beside it. False if another run is using it."""
        with in_use.exclusive(self.beside("used")) as is_unused:
            if is_unused:
                self._discard()
                for kind in (*_BESIDE, *_LOCKS):
                    remove(self.beside(kind))
            return is_unused

    def _discard(self) -> None:
        """The marker goes first, so that an interrupted removal leaves nothing that looks whole."""
        for path in (self.beside("ready"), self.beside("files"), self.folder):
            remove(path)


@contextlib.contextmanager
def temporary_job(
    title: str, entry: CacheEntry, temporary: Path, progress: Progress, seed: bytes = b""
) -> Iterator[Job]:
    """A job that fills `entry`, and leaves nothing in `temporary`."""
    remove(temporary)
    try:
        job = Job(title, entry.folder, temporary, entry.beside("log"), progress, seed)
        with contextlib.closing(job.network.relay):
            yield job
    finally:
        remove(temporary)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except OSError:  # Go and Julia make their folders read-only
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for name in folders:
                folder = Path(parent, name)
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def _entries() -> list[CacheEntry]:
    """Every entry of ours, even one of which only a file beside it is left."""
    names = set()
    for path in store().glob("*"):
        if found := _NAME.fullmatch(path.name):
            names.add(found[1])
    # Each of ours has one of these beside it, which a stranger's folder of a like name lacks.
    signs = ("lock", "ready", "log", "unavailable", "used")
    entries = []
    for name in sorted(names):
        entry = CacheEntry(store() / name)
        if any(entry.beside(kind).exists() for kind in signs):
            entries.append(entry)
    return entries


def recheck(progress: Progress) -> None:
    """Check every file of every entry, and forget which downloads have failed."""
    for entry in _entries():
        with contextlib.suppress(OSError):
            entry.beside("unavailable").unlink(missing_ok=True)
        if not entry.beside("ready").exists() or _is_whole(entry):
            continue
        with entry.locked(entry.folder.name, progress):
            # Another run may have repaired it while we waited for the lock.
            if not _is_whole(entry) and entry.discard_unless_used():
                progress(f"{entry.folder}: damaged, and removed")


def _is_whole(entry: CacheEntry) -> bool:
    try:
        return integrity.matches_listing(entry.folder, entry.beside("files"))
    except _ERRORS_OF_DAMAGE:
        return False


def damaged_among(mounts: Iterable[str]) -> Path | None:
    """The first of these paths that is an entry of ours, and is damaged."""
    for folder in map(Path, mounts):
        if folder.parent == store() and not _is_whole(CacheEntry(folder)):
            return folder
    return None


def hold_all(mounts: Iterable[str]) -> None:
    """Hold the entries among these paths, in a process that did not install them itself."""
    for folder in map(Path, mounts):
        if folder.parent == store():
            CacheEntry(folder).hold()


def clean_cache() -> tuple[list[Path], list[Path]]:
    """Remove our entries, each once any install of it has ended.

    Gives the folders that were removed, and those that stay because a run is using them.
    """
    removed = []
    kept = []
    for entry in _entries():
        with entry.locked(entry.folder.name, silent):
            has_content = entry.folder.exists()
            if not entry.remove_unless_used():
                kept.append(entry.folder)
            elif has_content:
                removed.append(entry.folder)
    with contextlib.suppress(OSError):
        store().rmdir()
        store().parent.rmdir()
    return removed, kept
