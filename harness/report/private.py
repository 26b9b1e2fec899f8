"""Keep the paths of the machine that made a run out of its reports, which are for sharing.

run.json and the terminal keep them, for the person at that machine.
"""

import json
import re
import shlex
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
from harness.report.origins import first_origin
from harness.report.patterns import any_of, longest_first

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
    """The private paths of one run, and what a report says in their place.

    Each `hide` method gives a copy in which those paths are replaced.
    """

    def __init__(self, run: Run) -> None:
        self._names = _public_names(run)
        self._spellings: dict[str, str] = {}
        for path, name in self._names.items():
            for spelling in _spellings_of(path):
                self._spellings[spelling] = name
        # _START takes each path's first slash.
        choices = any_of(re.escape(path[1:]) for path in longest_first(self._spellings))
        self._pattern = re.compile(f"{_START}(?:{choices}){_END}")

    def hide_text(self, text: str) -> str:
        text = self._pattern.sub(lambda found: self._spellings[found[0]], text)
        for cache in longest_first(_caches_in(text)):
            text = text.replace(f"{cache}/installs/", "<cache>/installs/")
        return _NOT_ISOLATED.sub("/tmp/conform", text)

    def hide(self, value: T) -> T:
        """Hide the paths in a Record, or in a list of Records of one class."""
        if not value:
            return value
        kind: Any = type(value)
        if isinstance(value, list):
            kind = GenericAlias(list, type(value[0]))
        # One pass over its JSON reaches every string in it, at any depth.
        text = self.hide_text(json.dumps(to_json(value)))
        hidden: T = from_json(json.loads(text), kind)
        return hidden

    def hide_stderr(self, text: str) -> str:
        """Also hide a path that a logger has wrapped over several lines."""
        if "/" not in text:
            return text
        if len(text) > _CUT_STDERR:
            text = text.partition("\n")[2] or text.partition(" ")[2]
        text = self._wrapped.sub(lambda found: self._names[_unwrapped(found[0])], text)
        return self.hide_text(text)

    @cached_property
    def _wrapped(self) -> re.Pattern[str]:
        """A pattern for the private paths, with a line break allowed after any character."""
        paths = longest_first(path for path in self._names if path == _unwrapped(path))
        choices = any_of(_LINE_BREAK.join(map(re.escape, path[1:])) for path in paths)
        return re.compile(f"{_START}{_LINE_BREAK}(?:{choices}){_END}")

    def hide_recording(self, recording: Recording) -> Recording:
        return self.read_recording(json.dumps(to_json(recording)))

    def read_recording(self, text: str) -> Recording:
        """The recording in this JSON text, with its paths hidden."""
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
        results = []
        for result in run.results:
            # Most results are bare passes with no text, and a run has very many.
            has_text = result.reason or result.findings
            results.append(self.hide(result) if has_text else result)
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
    """Whether the word holds what a report says in the place of a private path."""
    return re.search(r"(^|[=:])(<\w+>|~|\.)(/|$)", word) is not None


def _is_private(path: str) -> bool:
    return path.startswith("/") and not _SHARED.fullmatch(path)


def _public_names(run: Run) -> dict[str, str]:
    """Each private path of the run, and what a report calls it."""
    names = {path: name for path, name in run.machine_paths.items() if _is_private(path)}
    working_folders = tuple(f"{path}/" for path, name in names.items() if name == ".")
    for path in _paths_from_the_user(run):
        # A path in the working folder keeps its part below that. Any other keeps only its name.
        if _is_private(path) and not f"{path}/".startswith(working_folders):
            names[path] = "./" + re.sub(r"[^\w.@+:-]", "_", PurePosixPath(path).name)
    return names


def _spellings_of(path: str) -> list[str]:
    """A recording is JSON that holds lines of JSON, so a path may be escaped twice over."""
    spellings = [path]
    for ensure_ascii in (True, False):
        once = json.dumps(path, ensure_ascii=ensure_ascii)[1:-1]
        spellings += [once, json.dumps(once)[1:-1]]
    return spellings


def _caches_in(text: str) -> set[str]:
    """The cache folders that the text names, each known by an install inside it."""
    # Searching a whole recording for the start of such a path would be most of a report's work.
    stretches = set()
    for install in _INSTALL.finditer(text):
        stretches.add(text[max(install.end() - _LONGEST_PATH, 0) : install.end()])
    return set(_CACHE.findall("\n".join(stretches)))


def _paths_from_the_user(run: Run) -> list[str]:
    """All that may be a path which the user gave: a checkout, adapter, server or scenario."""
    words: set[str] = set()
    for cell in run.cells:
        # Reports print this command, so every word of it counts, whichever option it is for.
        words.update(cell.rerun)
    server_commands = set()
    for subject in run.subjects:
        words |= {subject.adapter, subject.baseline, subject.source}
        words.update(library.source for library in subject.libraries)
        if first_origin(subject) == "server":
            server_commands.add(subject.source)
        if subject.chosen_by and subject.chosen_by.server:
            server_commands.add(subject.chosen_by.server)

    paths = sorted(words - server_commands)
    for command in sorted(server_commands):
        paths += _paths_in_command(command)
    return paths + [entry.file for entry in run.stale + run.fixed]


def _paths_in_command(command: str) -> list[str]:
    """The words of a --server command. Of one such as `--config=PATH`, only the value."""
    try:
        words = shlex.split(command)
    except ValueError:  # it is no command that we wrote
        return [command]
    return [word.rpartition("=")[2] for word in words]


def _live_command(cell: Cell, subject: Subject) -> list[str]:
    """A reader lacks the file that was judged, so they get the command that plays its scenario."""
    if cell.rerun_by != "judge":
        return cell.rerun
    version = subject.commit or cell.version.removeprefix("commit-")
    target = f"{cell.port}@{version}" if subject.is_port else cell.port
    words = ["conform", "run", target, "--scenario", cell.scenario]
    words += ["--protocol", cell.protocol]
    if subject.no_baseline:
        words.append("--no-baseline")
    return words
