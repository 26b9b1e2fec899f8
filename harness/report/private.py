"""Keep the paths of the machine that made a run out of its reports, which are for sharing.

run.json and the terminal keep them, for the person at that machine.
"""

import json
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from types import GenericAlias
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.model.recording import Recording, recording_from_json
from harness.model.results import Cell
from harness.model.run import Run
from harness.model.stored import from_json, to_json
from harness.model.subject import Subject

T = TypeVar("T")

# These are the same on every machine, or are the sandbox's own.
_SHARED = re.compile(r"/(|tmp|home|home/user(/project)?|(usr|bin|sbin|lib|dev)(/.*)?)")
# Any machine's cache, such as a remote worker's, is known by what it holds.
_INSTALL = re.compile(r"/installs/[\w.+-]+-[0-9a-f]{16}")
_CACHE = re.compile(rf"(?<![\w.>~/-])(/[^\s\"':=\\]*?)(?={_INSTALL.pattern})")
_NOT_ISOLATED = re.compile(r"/tmp/conform-[0-9a-f]{8}")  # a home and /tmp with no sandbox
# A path starts a word, or a line of a JSON string.
_START = r"/(?:(?<![\w.>~-]/)|(?<=\\[nt]/))"
_END = r"(?![\w-]|\.\w)"
_LINE_BREAK = r"(?:[ │]*\n[ │]*)?"
_LONGEST_PATH = 300
_CUT_STDERR = 1000  # stderr that is longer may have lost its start, and half a path with it


class PrivatePaths:
    """The private paths of one run, and what a report says in their place."""

    def __init__(self, run: Run) -> None:
        places = run.machine_paths
        here = tuple(f"{path}/" for path, name in places.items() if name == "." and _private(path))
        names = dict(places)
        for path in _named_paths(run):
            if not f"{path}/".startswith(here):
                names[path] = "./" + re.sub(r"[^\w.@+:-]", "_", PurePosixPath(path).name)
        self._names = {path: name for path, name in names.items() if _private(path)}
        # A recording is JSON that holds lines of JSON, so a path may be escaped twice over.
        self._spellings: dict[str, str] = {}
        for path, name in self._names.items():
            once = [json.dumps(path, ensure_ascii=only)[1:-1] for only in (True, False)]
            twice = [json.dumps(each)[1:-1] for each in once]
            self._spellings |= dict.fromkeys([path, *once, *twice], name)
        longest_first = sorted(self._spellings, key=len, reverse=True)
        choices = "|".join(re.escape(path[1:]) for path in longest_first) or "(?!)"
        self._pattern = re.compile(f"{_START}(?:{choices}){_END}")

    def hide_text(self, text: str) -> str:
        text = self._pattern.sub(lambda found: self._spellings[found[0]], text)
        # Searching a whole recording for the start of such a path would be most of a report's work.
        ends = {found.end() for found in _INSTALL.finditer(text)}
        stretches = {text[max(end - _LONGEST_PATH, 0) : end] for end in ends}
        for cache in sorted(set(_CACHE.findall("\n".join(stretches))), key=len, reverse=True):
            text = text.replace(f"{cache}/installs/", "<cache>/installs/")
        return _NOT_ISOLATED.sub("/tmp/conform", text)

    def hide(self, value: T) -> T:
        """A copy of a Record, or of a list of Records of one class."""
        if not value:
            return value
        kind: Any = type(value)
        if isinstance(value, list):
            kind = GenericAlias(list, type(value[0]))
        hidden: T = from_json(json.loads(self.hide_text(json.dumps(to_json(value)))), kind)
        return hidden

    def hide_stderr(self, text: str) -> str:
        """Loggers wrap their lines, and a path with them."""
        if "/" not in text:
            return text
        if len(text) > _CUT_STDERR:
            text = text.partition("\n")[2] or text.partition(" ")[2]
        text = self._wrapped.sub(lambda found: self._names[_unwrapped(found[0])], text)
        return self.hide_text(text)

    @cached_property
    def _wrapped(self) -> re.Pattern[str]:
        paths = [path for path in self._names if path == _unwrapped(path)]
        paths.sort(key=len, reverse=True)
        choices = "|".join(_LINE_BREAK.join(map(re.escape, path[1:])) for path in paths) or "(?!)"
        return re.compile(f"{_START}{_LINE_BREAK}(?:{choices}){_END}")

    def hide_recording(self, recording: Recording) -> Recording:
        return self.read_recording(json.dumps(to_json(recording)))

    def read_recording(self, text: str) -> Recording:
        """From its JSON, in which one pass hides every path but those that a logger wrapped."""
        recording = recording_from_json(json.loads(self.hide_text(text)))
        for log in recording.servers:
            log.stderr = self.hide_stderr(log.stderr)
        return recording

    def hide_cell(self, cell: Cell, subject: Subject) -> Cell:
        rerun = [self._hide_word(word) for word in _live_command(cell, subject)]
        return replace(cell, rerun=rerun, stderr=self.hide_stderr(cell.stderr))

    def _hide_word(self, word: str) -> str:
        """The word after --server is a command line, in which a path may be quoted."""
        if "/" not in word:
            return word
        for path, name in self._names.items():
            if shlex.quote(path) != path:
                word = word.replace(shlex.quote(path), name)
        return self.hide_text(word)

    def hide_run(self, run: Run) -> Run:
        subjects = {subject.id: subject for subject in run.subjects}
        results = [
            self.hide(result) if result.reason or result.findings else result
            for result in run.results
        ]
        return replace(
            run,
            subjects=self.hide(run.subjects),
            cells=[self.hide_cell(cell, subjects[cell.subject]) for cell in run.cells],
            results=results,
            faults=self.hide(run.faults),
            stale=self.hide(run.stale),
            fixed=self.hide(run.fixed),
        )


def _unwrapped(text: str) -> str:
    return re.sub(_LINE_BREAK, "", text)


def is_hidden(word: str) -> bool:
    """Whether it holds what stands for a private path."""
    return re.search(r"(^|[=:])(<\w+>|~|\.)(/|$)", word) is not None


def _private(path: str) -> bool:
    return path.startswith("/") and not _SHARED.fullmatch(path)


def _named_paths(run: Run) -> Iterator[str]:
    """The files and folders that the user gave: checkouts, adapters, servers and scenarios."""
    words = {word for cell in run.cells for word in cell.rerun}
    for subject in run.subjects:
        words |= {subject.adapter, subject.baseline}
        words.add(subject.source)
        words.update(library.source for library in subject.libraries)
    servers = {subject.source for subject in run.subjects if _is_built(subject)}
    for subject in run.subjects:
        if subject.chosen_by and subject.chosen_by.server:
            servers.add(subject.chosen_by.server)
    yield from sorted(words - servers)
    for command in sorted(servers):
        try:
            yield from (word.rpartition("=")[2] for word in shlex.split(command))
        except ValueError:  # it is no command that we wrote
            yield command
    yield from (entry.file for entry in (*run.stale, *run.fixed))


def _is_built(subject: Subject) -> bool:
    return (subject.recorded_origin or subject.origin) == "server"


def _live_command(cell: Cell, subject: Subject) -> list[str]:
    """A reader lacks the file that was judged, so they get the command that plays its scenario."""
    if cell.rerun_by != "judge":
        return cell.rerun
    version = subject.commit or cell.version.removeprefix("commit-")
    target = f"{cell.port}@{version}" if subject.is_port else cell.port
    words = ["conform", "run", target, "--scenario", cell.scenario]
    words += ["--protocol", cell.protocol]
    return [*words, "--no-baseline"] if subject.no_baseline else words
