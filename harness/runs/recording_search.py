"""Find the recordings that `conform judge` is pointed at, whoever kept them and however."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.model.recording import Recording, as_recording
from harness.model.results import Cell
from harness.model.run import Run
from harness.model.subject import Subject
from harness.runs.contradictions import (
    require_all_steps,
    require_recording_of,
    require_separate_recordings,
)
from harness.runs.file_names import RUN, SET_ASIDE
from harness.runs.load import load_run, recording_path
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json
from harness.support.paths import PORTS
from harness.support.progress import Progress
from harness.transcripts.record import host
from harness.transcripts.record.leaks import find_leaks, other_homes
from harness.transcripts.record.rules import Rules, load_rules
from harness.transcripts.record.stored import require_current
from harness.transcripts.site import is_site_transcript, recording_of


@dataclass(frozen=True)
class CellInRun:
    """A cell of a stored run, with the run and the subject that it belongs to."""

    cell: Cell
    subject: Subject
    run: Run
    folder: Path


@dataclass(frozen=True)
class FoundRecording:
    """A recording, and where it was."""

    recording: Recording
    path: Path
    named: Path  # what the user gave: the file, or a folder above it
    stored: CellInRun | None = None  # None for a file that was not found through a run.json


def find_recordings(named: Path, progress: Progress) -> Iterator[FoundRecording | CellInRun]:
    """The recordings in a file or under a folder.

    Of a run, it also gives each cell that left no recording. Leaving those out would make the run
    look whole.
    """
    if named.name == RUN:
        yield from _of_run(named.parent)
    elif (named / RUN).is_file():
        yield from _of_run(named)
    else:
        yield from _of_loose_files(named, progress)


def _of_run(folder: Path) -> Iterator[FoundRecording | CellInRun]:
    run = load_run(folder)
    require_separate_recordings(run, folder / RUN)
    subjects = {subject.id: subject for subject in run.subjects}
    for cell in run.cells:
        stored = CellInRun(cell, subjects[cell.subject], run, folder)
        if not cell.recording:
            yield stored
            continue
        path = recording_path(folder, cell)
        recording = as_recording(read_json(path), path)
        require_recording_of(cell, recording, path)
        yield FoundRecording(recording, path, folder, stored)


def _of_loose_files(named: Path, progress: Progress) -> Iterator[FoundRecording]:
    paths = [named]
    if named.is_dir():
        paths = sorted([*named.rglob("*.json"), *named.rglob("*.json.gz")])
    for path in paths:
        if SET_ASIDE in path.relative_to(named).parts[:-1]:
            continue  # it is of the run before
        if path.name == RUN:
            progress(f"Left out: {path}. Name its folder to have the cells that left no recording.")
        elif recording := _read(path):
            yield FoundRecording(recording, path, named)
        else:
            progress(f"Left out: {path} is a protocol snapshot, which holds no calls.")


def _read(path: Path) -> Recording | None:
    """The recording or transcript in a file, or None if it holds a protocol snapshot."""
    data = read_json(path)
    if isinstance(data, dict) and "protocol" in data and "steps" not in data:
        return None
    if is_site_transcript(data):
        return _with_leaks(recording_of(data, path), data)
    if not isinstance(data, dict) or not data.keys() & {"format", "cell"}:
        raise InvalidFile(
            f"{path}: neither a recording nor a transcript of the docs site.",
            "Name a run's folder, a file from its recordings/, or a transcript.",
        )
    recording = as_recording(data, path)
    require_all_steps(recording, path)
    require_current(recording, path)
    is_transcript = "recorded" in data
    return _with_leaks(recording, data) if is_transcript else recording


def _with_leaks(recording: Recording, transcript: Json) -> Recording:
    """The recording, with a list of what its transcript holds and must not publish.

    That is anybody's home folder, and any real value that a `generation` rule should have replaced.
    """
    rules = load_rules(PORTS / Path(recording.cell.port).name)
    generations = Rules(tuple(rule for rule in rules.rules if rule.kind == "generation"))
    secrets = [other_homes(host.HOME), *host.rule_secrets(generations)]
    if leaks := find_leaks(transcript, secrets, rules.prose):
        recording.leaks = leaks
    return recording
