"""A run made of recordings: judged and reported, with nothing installed or started."""

from collections import Counter
from pathlib import Path
from typing import cast

from harness.adapters.ports import OWN_SERVERS, find_port, port_names
from harness.baseline.matching import excuse, for_release, load_baseline
from harness.evidence.view import Call, View
from harness.judge import judge, whole_cell
from harness.model.ports import Port
from harness.model.recording import CellKey, Recording, pack
from harness.model.results import Cell, KnownFailure, Result, Run, Subject, cell_id, subject_id
from harness.model.scenario import ScenarioSettings
from harness.runs.finding import FoundRecording, Unrecorded, find_recordings
from harness.runs.folder import claimed, make_room
from harness.runs.writer import RunWriter, flaky_cells, new_cell
from harness.support.errors import InvalidFile, UsageError
from harness.support.files import Json
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import Progress
from harness.support.text import fold
from harness.support.versions import release_order

_DECLARED_CHOICES = {
    *("keys_in_mode", "wait_reads", "dead_pane_wait"),
    *("missing_directory", "empty_id", "keeps_observer"),
}


def rejudge(paths: list[Path], out: Path, use_baseline: bool, progress: Progress) -> Run:
    """Every file is judged before `out` is touched, so that a bad one costs nothing."""
    collected = _CollectedResults(use_baseline)
    for named in {path.resolve(): path for path in paths}.values():
        for found in find_recordings(named, progress):
            path = found.path if isinstance(found, FoundRecording) else found.named / "recordings"
            if _replaced_by(out, path):
                raise UsageError(
                    f"The new run would replace the one in {out}, which is being judged.",
                    "Choose another folder with --out.",
                )
            if isinstance(found, FoundRecording):
                collected.judge(found)
            else:
                collected.carry_over(found)
    if not collected.cells:
        raise InvalidFile(
            f"{paths[0]}: no recording or transcript is there.",
            "Name a run's folder, a file from its recordings/, or a transcript.",
        )
    with claimed(out, progress):
        ports = [subject["port"] for subject in collected.subjects.values()]
        make_room(out, ports, [cell["id"] for cell, _, _ in collected.cells])
        writer = RunWriter(out)
        for cell, results, packed in collected.cells:
            writer.add(cell, results, packed)
        # A recording tells how a server behaved once, so it never makes a baseline entry stale.
        flaky = {"flaky": flaky_cells(collected.repeatable)}
        return writer.finish(
            list(collected.subjects.values()), list(writer.cells), [], False, flaky
        )


def _replaced_by(out: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(out.resolve() / "recordings")


class _CollectedResults:
    def __init__(self, use_baseline: bool) -> None:
        self.subjects: dict[str, Subject] = {}
        self.cells: list[tuple[Cell, list[Result], bytes]] = []
        self.repeatable: list[Result] = []  # from runs: two transcripts are not two repeats
        self._use_baseline = use_baseline
        self._seen: Counter[str] = Counter()
        self._baselines: dict[str, list[KnownFailure]] = {}

    def judge(self, found: FoundRecording) -> None:
        recording, key = found.recording, found.recording["cell"]
        repeat = self._repeat_of(key)
        _add_declarations(recording)
        try:
            results = judge(recording, repeat)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InvalidFile(
                f"{found.path}: its steps, states and surface do not fit together: {error!r:.120}.",
                "Record it again, or upgrade libtmux-conform if a newer one wrote it.",
            ) from None
        excuse(results, self._known(recording))
        subject = self._subject(key, found.named, found.subject)
        subject.setdefault("surface", recording["surface"])
        subject["notes"] = list(dict.fromkeys([*subject.get("notes", []), *_notes(found)]))
        rerun = ["conform", "judge", str(found.path), *["--no-baseline"] * (not self._use_baseline)]
        if _replaced_by(DEFAULT_OUT, found.path):
            rerun += ["--out", str(DEFAULT_OUT.with_name("judged"))]
        cell = new_cell(key, repeat, recording["scenario"], rerun)
        self.cells.append((cell, results, pack(recording)))
        self.repeatable += results if found.subject else []

    def carry_over(self, unrecorded: Unrecorded) -> None:
        old = unrecorded.cell
        key = cast(CellKey, {name: cast(Json, old)[name] for name in CellKey.__annotations__})
        repeat = self._repeat_of(key)
        reason = next((each["reason"] for each in unrecorded.results if "reason" in each), "")
        if old["outcome"] == "unsupported":
            result = whole_cell(key, repeat, "unsupported", reason)
        else:
            result = whole_cell(key, repeat, "error", f"The cell left no recording. {reason}")
        self._subject(key, unrecorded.named, unrecorded.subject)
        self.cells.append(
            (new_cell(key, repeat, cast(ScenarioSettings, old), old["rerun"]), [result], b"")
        )

    def _repeat_of(self, key: CellKey) -> int:
        self._seen[cell_id(key)] += 1
        return self._seen[cell_id(key)]

    def _known(self, recording: Recording) -> list[KnownFailure]:
        port, version = _port_named(recording["cell"]["port"]), recording["cell"]["version"]
        if not port or not self._use_baseline:
            return []
        if port.name not in self._baselines:
            self._baselines[port.name] = load_baseline(port)
        since = recording["surface"].get("since")
        if not release_order(version) and since not in (None, port.surfaces[-1]["since"]):
            version = str(since)
        return for_release(self._baselines[port.name], port, version)

    def _subject(self, key: CellKey, source: Path, earlier: Subject | None) -> Subject:
        port = _port_named(key["port"])
        subject = Subject(
            id=subject_id(key["port"], key["version"], key["tmux"]),
            port=key["port"],
            language=earlier["language"] if earlier else port.language if port else "",
            repository=earlier["repository"] if earlier else port.repository if port else "",
            is_port=earlier["is_port"] if earlier else bool(port and port.is_port),
            version=key["version"],
            tmux=key["tmux"],
            isolation="",
            origin="recording",
            source=str(source),
        )
        return self.subjects.setdefault(subject["id"], subject)


def _add_declarations(recording: Recording) -> None:
    """An older recording lacks the choices that its port's adapter has come to declare."""
    surface = recording["surface"]
    port = _port_named(recording["cell"]["port"])
    for current in port.surfaces if port else ():
        if current["since"] == surface.get("since"):
            for name in _DECLARED_CHOICES & current["conventions"].keys():
                surface["conventions"].setdefault(name, current["conventions"][name])


def _port_named(name: str) -> Port | None:
    """Only one of ours: a name in a file is never taken for a path."""
    return find_port(name) if name in (*port_names(), *OWN_SERVERS) else None


def _notes(found: FoundRecording) -> list[str]:
    """What a transcript of the docs site could not be held to."""
    recording = found.recording
    if recording["source"] == "live":
        return []
    steps = (step for step in View(recording).steps if not isinstance(step, Call))
    unmapped = dict.fromkeys(each.tool for step in steps for each in step.exchanges)
    notes = [f"Its calls were read through the surface {recording['surface'].get('name')}."]
    if unmapped:
        notes.append(f"Not mapped, so checked only passively: {fold(', '.join(unmapped), 200)}.")
    if not recording["states"]:
        notes.append(f"{found.path.name} holds no state of tmux, so its effects are not checked.")
    return notes
