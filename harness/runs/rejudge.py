"""A run made of recordings: judged and reported, with nothing installed or started."""

from collections import Counter
from pathlib import Path

from msgspec import structs

from harness.adapters.ports import OWN_SERVERS, find_port, port_names
from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline, for_release
from harness.baseline.progress import Review
from harness.baseline.reading import baseline_path, read_known
from harness.baseline.recovered import baseline_behind
from harness.contract.files import contracts_digest
from harness.evidence.view import Call, View
from harness.judge import whole_cell
from harness.model.ports import Port
from harness.model.recording import CellKey, pack
from harness.model.results import Cell, Harm, Result, cell_id, subject_id
from harness.model.run import Run
from harness.model.scenario import ScenarioSettings
from harness.model.subject import Subject
from harness.runs.folder import claimed, make_room
from harness.runs.migration import add_cases
from harness.runs.recording_search import FoundRecording, Unrecorded, find_recordings
from harness.runs.writer import RunDetails, RunWriter, flaky_cells, new_cell
from harness.scheduling.replays import judge_all_plays
from harness.support.errors import InvalidFile, UsageError
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import Progress
from harness.support.text import fold
from harness.support.versions import release_order

_STDERR_KEPT = 4000


def rejudge(
    paths: list[Path],
    out: Path,
    use_baseline: bool,
    progress: Progress,
    fail_on: Harm | None = None,
) -> Run:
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
        ports = [subject.port for subject in collected.subjects.values()]
        make_room(out, ports, [cell.id for cell, *_ in collected.cells], progress)
        writer = RunWriter(out)
        for cell, results, packed, stderr in collected.cells:
            writer.add(cell, results, packed, stderr)
        runs = list(collected.runs.values())
        machine_paths: dict[str, str] = {}
        for run in runs:
            writer.whole.update(run.whole)
            machine_paths |= run.machine_paths
        details = RunDetails(
            fail_on=fail_on,
            started=min((run.started for run in runs), default=None),
            seconds=max((run.seconds for run in runs), default=None),
            flaky=flaky_cells(collected.repeatable),
            machine_paths=machine_paths,
        )
        interrupted = any(run.interrupted for run in runs)
        # A recording tells how a server behaved once, so it never makes a baseline entry stale.
        reviewed = Review()
        for run in runs:
            reviewed.add(Review(fixed=run.fixed))
        subjects = list(collected.subjects.values())
        return writer.finish(subjects, list(writer.cells), reviewed, interrupted, details)


def _replaced_by(out: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(out.resolve() / "recordings")


class _CollectedResults:
    def __init__(self, use_baseline: bool) -> None:
        self.subjects: dict[str, Subject] = {}
        self.cells: list[tuple[Cell, list[Result], bytes, str]] = []  # and a recording, stderr
        self.runs: dict[Path, Run] = {}  # those that are judged again
        self.repeatable: list[Result] = []  # from runs: two transcripts are not two repeats
        self._use_baseline = use_baseline
        self._seen: Counter[str] = Counter()
        self._baselines: dict[str, Baseline] = {}

    def judge(self, found: FoundRecording) -> None:
        recording, key = found.recording, found.recording.cell
        repeat = self._repeat_of(key)
        try:
            add_cases(recording)
            results = judge_all_plays(recording, repeat)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InvalidFile(
                f"{found.path}: its steps, states and surface do not fit together: {error!r:.120}.",
                "Record it again, or upgrade libtmux-conform if a newer one wrote it.",
            ) from None
        results = apply_baseline(results, self._baseline_for(found), self._use_baseline)
        subject = self._subject(key, found)
        self.subjects[subject.id] = structs.replace(
            subject,
            surface=subject.surface or recording.surface,
            notes=list(dict.fromkeys([*subject.notes, *_notes(found)])),
        )
        cell = new_cell(key, repeat, recording.scenario, self._rerun(found))
        if found.cell:
            cell = structs.replace(
                cell,
                seconds=found.cell.seconds,
                own_scenario=found.cell.own_scenario,
                intermittent=found.cell.intermittent,
                after=found.cell.after,
                scenario_file=found.cell.scenario_file,
            )
        if not _was_run(found):
            cell = structs.replace(cell, rerun_by="judge")
        if recording.source != "live":
            cell = structs.replace(cell, in_part=True)
        stderr = "".join(log.stderr for log in recording.servers)[-_STDERR_KEPT:]
        self.cells.append((cell, results, pack(recording), stderr))
        self.repeatable += results if found.subject else []

    def _rerun(self, found: FoundRecording) -> list[str]:
        switch = [] if self._use_baseline else ["--no-baseline"]
        if found.cell and _was_run(found):
            return [word for word in found.cell.rerun if word != "--no-baseline"] + switch
        rerun = ["conform", "judge", str(found.path), *switch]
        if _replaced_by(DEFAULT_OUT, found.path):
            rerun += ["--out", str(DEFAULT_OUT.with_name("judged"))]
        return rerun

    def carry_over(self, unrecorded: Unrecorded) -> None:
        old = unrecorded.cell
        key = CellKey(old.port, old.version, old.tmux, old.protocol, old.scenario)
        repeat = self._repeat_of(key)
        reason = next((each.reason for each in unrecorded.results if each.reason), "")
        if old.outcome == "unsupported":
            result = whole_cell(key, repeat, "unsupported", reason)
        else:
            result = whole_cell(key, repeat, "error", f"The cell left no recording. {reason}")
        self._subject(key, unrecorded)
        cell = new_cell(key, repeat, ScenarioSettings(title=old.title), old.rerun)
        cell = structs.replace(cell, rerun_by=old.rerun_by)
        self.cells.append((cell, [result], b"", old.stderr))

    def _repeat_of(self, key: CellKey) -> int:
        self._seen[cell_id(key)] += 1
        return self._seen[cell_id(key)]

    def _baseline_for(self, found: FoundRecording) -> Baseline:
        recording, subject = found.recording, found.subject
        if found.run and subject and (subject.adapter or subject.baseline):
            # Its baseline was a file on the machine that ran it, so the run has to speak for that.
            if subject.id not in self._baselines:
                cells = {c.id for c in found.run.cells if c.subject == subject.id}
                own = [result for result in found.run.results if result.cell in cells]
                self._baselines[subject.id] = baseline_behind(own)
            return self._baselines[subject.id]
        port, version = _port_named(recording.cell.port), recording.cell.version
        if not port:
            return Baseline()
        since = recording.surface.since
        if not release_order(version) and since not in ("", port.surfaces[-1].since):
            version = since
        return Baseline(own=for_release(read_known(baseline_path(port)).entries, port, version))

    def _subject(self, key: CellKey, found: FoundRecording | Unrecorded) -> Subject:
        name = subject_id(key.port, key.version, key.tmux)
        if found.run:
            self.runs[found.named] = found.run
        if name not in self.subjects:
            if found.run and found.subject:
                subject = _judged_again(found.subject, found.run)
            else:
                subject = _from_a_file(key, found.named)
            self.subjects[name] = structs.replace(subject, no_baseline=not self._use_baseline)
        return self.subjects[name]


def _was_run(found: FoundRecording) -> bool:
    """Whether `conform run` can play its cell again."""
    return found.cell is not None and not found.cell.rerun_by


def _judged_again(earlier: Subject, run: Run) -> Subject:
    """All that its run knew of it still holds."""
    if earlier.origin in ("", "recording"):
        return earlier
    notes = list(earlier.notes)
    if run.contracts != contracts_digest():
        notes.append("Another version of the harness recorded it, so it may lack some scenarios.")
    return structs.replace(earlier, origin="recording", recorded_origin=earlier.origin, notes=notes)


def _from_a_file(key: CellKey, source: Path) -> Subject:
    port = _port_named(key.port)
    subject = Subject(
        id=subject_id(key.port, key.version, key.tmux),
        port=key.port,
        language=port.language if port else "",
        repository=port.repository if port else "",
        is_port=bool(port and port.is_port),
        version=key.version,
        tmux=key.tmux,
        isolation="",
        origin="recording",
        source=str(source),
    )
    if key.version.startswith("commit-"):
        return structs.replace(subject, commit=key.version.removeprefix("commit-"))
    return subject


def _port_named(name: str) -> Port | None:
    """Only one of ours: a name in a file is never taken for a path."""
    return find_port(name) if name in (*port_names(), *OWN_SERVERS) else None


def _notes(found: FoundRecording) -> list[str]:
    """What a transcript of the docs site could not be held to."""
    recording = found.recording
    if recording.source == "live":
        return []
    steps = (step for step in View(recording).steps if not isinstance(step, Call))
    unmapped = dict.fromkeys(each.tool for step in steps for each in step.exchanges)
    notes = [f"Its calls were read through the surface {recording.surface.name}."]
    if unmapped:
        notes.append(f"Not mapped, so checked only passively: {fold(', '.join(unmapped), 200)}.")
    if not recording.states:
        notes.append(f"{found.path.name} holds no state of tmux, so its effects are not checked.")
    return notes
