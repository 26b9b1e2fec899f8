"""A run made of recordings: judged and reported, with nothing installed or started."""

from collections import Counter
from dataclasses import dataclass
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
from harness.model.recording import CellKey, Recording, pack
from harness.model.results import Cell, Harm, Result, cell_id, subject_id
from harness.model.run import Run
from harness.model.scenario import ScenarioSettings
from harness.model.subject import Subject
from harness.runs.flaky import flaky_cells
from harness.runs.folder import claimed, make_room
from harness.runs.migration import add_cases
from harness.runs.recording_search import CellInRun, FoundRecording, find_recordings
from harness.runs.writer import RunDetails, RunWriter, new_cell
from harness.scheduling.replays import judge_all_plays
from harness.support.errors import InvalidFile, UsageError
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import Progress
from harness.support.text import fold
from harness.support.versions import release_order

_STDERR_KEPT = 4000  # characters, from its end


def rejudge(
    paths: list[Path],
    out: Path,
    use_baseline: bool,
    progress: Progress,
    fail_on: Harm | None = None,
) -> Run:
    """Judge the recordings at these paths, and write a run of them to `out`."""
    # Every file is judged before `out` is touched, so that a bad one costs nothing.
    judged = _JudgedRecordings(use_baseline)
    distinct_paths = {path.resolve(): path for path in paths}
    for named in distinct_paths.values():
        for found in find_recordings(named, progress):
            if isinstance(found, FoundRecording):
                _require_not_replaced(found.path, out)
                judged.add_recording(found)
            else:
                _require_not_replaced(found.folder / "recordings", out)
                judged.add_unrecorded(found)
    if not judged.cells:
        raise InvalidFile(
            f"{paths[0]}: no recording or transcript is there.",
            "Name a run's folder, a file from its recordings/, or a transcript.",
        )

    subjects = list(judged.subjects.values())
    with claimed(out, progress):
        ports = [subject.port for subject in subjects]
        make_room(out, ports, [each.cell.id for each in judged.cells], progress)
        writer = RunWriter(out)
        for each in judged.cells:
            writer.add(each.cell, each.results, each.recording, each.stderr)

        runs = list(judged.runs.values())
        # A recording tells how a server behaved once, so it never makes a baseline entry stale.
        reviewed = Review()
        for run in runs:
            reviewed.add(Review(fixed=run.fixed))
        interrupted = any(run.interrupted for run in runs)
        details = _details_of(runs, flaky_cells(judged.results_from_runs), fail_on)
        return writer.finish(subjects, list(writer.cells), reviewed, interrupted, details)


def _details_of(runs: list[Run], flaky: list[str], fail_on: Harm | None) -> RunDetails:
    """What the new run takes over from the runs that are judged again, if there are any."""
    if not runs:
        return RunDetails(fail_on=fail_on, flaky=flaky)
    whole: set[str] = set()
    machine_paths: dict[str, str] = {}
    for run in runs:
        whole.update(run.whole)
        machine_paths |= run.machine_paths
    return RunDetails(
        fail_on=fail_on,
        started=min(run.started for run in runs),
        seconds=max(run.seconds for run in runs),
        flaky=flaky,
        whole=whole,
        machine_paths=machine_paths,
    )


def _is_replaced_by_run_in(out: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(out.resolve() / "recordings")


def _require_not_replaced(path: Path, out: Path) -> None:
    if _is_replaced_by_run_in(out, path):
        raise UsageError(
            f"The new run would replace the one in {out}, which is being judged.",
            "Choose another folder with --out.",
        )


@dataclass(frozen=True)
class _JudgedCell:
    """What `RunWriter.add` needs of one cell."""

    cell: Cell
    results: list[Result]
    recording: bytes  # packed; empty if the cell left none
    stderr: str


class _JudgedRecordings:
    """The cells and subjects of the new run, kept in memory until all have been judged."""

    def __init__(self, use_baseline: bool) -> None:
        self.subjects: dict[str, Subject] = {}  # by id
        self.cells: list[_JudgedCell] = []
        self.runs: dict[Path, Run] = {}  # the runs that are judged again, by their folders
        # Only these can be flaky, as two transcripts of one scenario are not two repeats.
        self.results_from_runs: list[Result] = []
        self._use_baseline = use_baseline
        self._repeats: Counter[str] = Counter()  # by the id of a cell's first repeat
        self._recovered_baselines: dict[str, Baseline] = {}  # by subject

    def add_recording(self, found: FoundRecording) -> None:
        recording = found.recording
        repeat = self._next_repeat(recording.cell)
        results = _judge(found, repeat)
        results = apply_baseline(results, self._baseline_for(found), self._use_baseline)

        if found.stored:
            subject = self._add_subject_of(found.stored)
            self.results_from_runs += results
        else:
            subject = self._add_subject(_subject_of_a_file(recording.cell, found.named))
        self.subjects[subject.id] = structs.replace(
            subject,
            surface=subject.surface or recording.surface,
            notes=list(dict.fromkeys([*subject.notes, *_notes_on_site_transcript(found)])),
        )

        stderr = "".join(log.stderr for log in recording.servers)[-_STDERR_KEPT:]
        cell = self._new_cell(found, repeat)
        self.cells.append(_JudgedCell(cell, results, pack(recording), stderr))

    def add_unrecorded(self, stored: CellInRun) -> None:
        """Add a cell that left no recording. It is an error, unless it was unsupported."""
        old = stored.cell
        repeat = self._next_repeat(old)
        reason = _first_reason(stored)
        if old.outcome == "unsupported":
            result = whole_cell(old, repeat, "unsupported", reason)
        else:
            result = whole_cell(old, repeat, "error", f"The cell left no recording. {reason}")
        self._add_subject_of(stored)
        cell = new_cell(old, repeat, ScenarioSettings(title=old.title), old.rerun)
        cell = structs.replace(cell, rerun_by=old.rerun_by)
        self.cells.append(_JudgedCell(cell, [result], b"", old.stderr))

    def _next_repeat(self, key: CellKey) -> int:
        self._repeats[cell_id(key)] += 1
        return self._repeats[cell_id(key)]

    def _new_cell(self, found: FoundRecording, repeat: int) -> Cell:
        recording = found.recording
        old = found.stored.cell if found.stored else None
        if old and not old.rerun_by:  # `conform run` can play it again
            cell = new_cell(recording.cell, repeat, recording.scenario, self._command_to_run(old))
        else:
            rerun = self._command_to_judge(found.path)
            cell = new_cell(recording.cell, repeat, recording.scenario, rerun)
            cell = structs.replace(cell, rerun_by="judge")
        if old:
            cell = structs.replace(
                cell,
                seconds=old.seconds,
                own_scenario=old.own_scenario,
                intermittent=old.intermittent,
                after=old.after,
                scenario_file=old.scenario_file,
            )
        return structs.replace(cell, in_part=recording.source != "live")

    def _command_to_run(self, old: Cell) -> list[str]:
        words = [word for word in old.rerun if word != "--no-baseline"]
        if not self._use_baseline:
            words.append("--no-baseline")
        return words

    def _command_to_judge(self, path: Path) -> list[str]:
        words = ["conform", "judge", str(path)]
        if not self._use_baseline:
            words.append("--no-baseline")
        if _is_replaced_by_run_in(DEFAULT_OUT, path):
            words += ["--out", str(DEFAULT_OUT.with_name("judged"))]
        return words

    def _baseline_for(self, found: FoundRecording) -> Baseline:
        stored = found.stored
        if not stored or not (stored.subject.adapter or stored.subject.baseline):
            return _bundled_baseline(found.recording)
        # Its baseline was a file on the machine that ran it, so the run has to speak for that.
        subject = stored.subject.id
        if subject not in self._recovered_baselines:
            cells = {cell.id for cell in stored.run.cells if cell.subject == subject}
            results = [result for result in stored.run.results if result.cell in cells]
            self._recovered_baselines[subject] = baseline_behind(results)
        return self._recovered_baselines[subject]

    def _add_subject_of(self, stored: CellInRun) -> Subject:
        self.runs[stored.folder] = stored.run
        return self._add_subject(_judged_again(stored.subject, stored.run))

    def _add_subject(self, subject: Subject) -> Subject:
        """Gives the description that is kept, which is the first one with that id."""
        subject = structs.replace(subject, no_baseline=not self._use_baseline)
        return self.subjects.setdefault(subject.id, subject)


def _judge(found: FoundRecording, repeat: int) -> list[Result]:
    # The schema cannot tell whether a file's indexes and names lead anywhere.
    try:
        add_cases(found.recording)
        return judge_all_plays(found.recording, repeat)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InvalidFile(
            f"{found.path}: its steps, states and surface do not fit together: {error!r:.120}.",
            "Record it again, or upgrade libtmux-conform if a newer one wrote it.",
        ) from None


def _first_reason(stored: CellInRun) -> str:
    """The reason that the cell's results give, or "" if they give none."""
    for result in stored.run.results:
        if result.cell == stored.cell.id and result.reason:
            return result.reason
    return ""


def _bundled_baseline(recording: Recording) -> Baseline:
    """The known faults that we ship for the release that was recorded."""
    port = _bundled_port(recording.cell.port)
    if port is None:
        return Baseline()
    version = recording.cell.version
    # A commit has no version to go by. An older surface at least shows which release it is near.
    since = recording.surface.since
    if not release_order(version) and since and since != port.surfaces[-1].since:
        version = since
    return Baseline(own=for_release(read_known(baseline_path(port)).entries, port, version))


def _judged_again(earlier: Subject, run: Run) -> Subject:
    """The subject as its run described it, but with the recordings as its origin."""
    if earlier.origin in ("", "recording"):
        return earlier
    notes = list(earlier.notes)
    if run.contracts != contracts_digest():
        notes.append("Another version of the harness recorded it, so it may lack some scenarios.")
    return structs.replace(earlier, origin="recording", recorded_origin=earlier.origin, notes=notes)


def _subject_of_a_file(key: CellKey, source: Path) -> Subject:
    """The subject of a recording that came without its run."""
    port = _bundled_port(key.port)
    subject = Subject(
        id=subject_id(key.port, key.version, key.tmux),
        port=key.port,
        language="",
        repository="",
        is_port=False,
        version=key.version,
        tmux=key.tmux,
        isolation="",
        origin="recording",
        source=str(source),
    )
    if port:
        subject = structs.replace(
            subject, language=port.language, repository=port.repository, is_port=port.is_port
        )
    if key.version.startswith("commit-"):
        subject = structs.replace(subject, commit=key.version.removeprefix("commit-"))
    return subject


def _bundled_port(name: str) -> Port | None:
    # `find_port` also takes a path, and a name in a file must never be taken for one.
    if name in port_names() or name in OWN_SERVERS:
        return find_port(name)
    return None


def _notes_on_site_transcript(found: FoundRecording) -> list[str]:
    """What a transcript of the docs site could not be held to. A live recording has no notes."""
    recording = found.recording
    if recording.source == "live":
        return []
    unmapped = []
    for step in View(recording).steps:
        if isinstance(step, Call):
            continue
        for exchange in step.exchanges:
            if exchange.tool not in unmapped:
                unmapped.append(exchange.tool)

    notes = [f"Its calls were read through the surface {recording.surface.name}."]
    if unmapped:
        notes.append(f"Not mapped, so checked only passively: {fold(', '.join(unmapped), 200)}.")
    if not recording.states:
        notes.append(f"{found.path.name} holds no state of tmux, so its effects are not checked.")
    return notes
