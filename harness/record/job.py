"""`conform record` from end to end: install, record, vet, and then write or check."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.catalog.scenarios import select_scenarios
from harness.errors import InstallError, UsageError
from harness.files import write_atomic
from harness.paths import PACKAGE
from harness.progress import Progress
from harness.record import compare, native, site
from harness.record.host import machine_secrets
from harness.record.leaks import Secret, find_leaks
from harness.record.rules import FILE, load_rules
from harness.record.take import Recorder
from harness.record.vetting import Refused
from harness.runner.plan import Request, make_plan, slots_of
from harness.sandbox.choose import choose_isolation
from harness.subject import DEFAULT_TMUX, Target

FORMATS = {"native": native.files_of, "docs": site.files_of}


class Recorded(NamedTuple):
    files: dict[str, str]  # their text, by relative path
    secrets: list[Secret]
    prose: frozenset[str]

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            write_atomic(folder / name, text)

    def check(self, folder: Path) -> dict[str, list[str]]:
        return compare.check_folder(folder, self.files, self.secrets, self.prose)


@dataclass(frozen=True)
class Job:
    target: Target
    tmux: str = DEFAULT_TMUX
    isolation: str = "auto"
    format: str = "native"
    allow_dirty: bool = False
    repeat: int = 1

    def default_folder(self, checking: bool) -> Path:
        """Only the release that port.toml names, on the default tmux, has the port's own."""
        target, port = self.target, self.target.port
        if self.format == "docs":
            return Path("reports/docs")
        own, scratch = port.folder / "transcripts", Path("reports/transcripts", port.name)
        local = target.source or target.server
        if local or target.version not in (None, port.version) or self.tmux != DEFAULT_TMUX:
            return scratch
        if port.folder.is_relative_to(PACKAGE):  # an installed package is not ours to write to
            return own if checking and own.is_dir() and not scratch.is_dir() else scratch
        return own

    def record(self, progress: Progress) -> Recorded:
        request = Request([self.target], select_scenarios(["example/*"]), [self.tmux])
        recorder = self._prepare(request, progress)
        known = [recorder.subject["surface"], [each.data for each in request.scenarios]]
        of_machine = machine_secrets(self.target, recorder.environment, known)
        first = None
        for number in range(1, self.repeat + 1):
            progress(f"Recording {recorder.subject['id']}, take {number} of {self.repeat}.")
            take = recorder.take(request.scenarios)
            files = FORMATS[self.format](take, recorder)
            recorded = Recorded(files, of_machine + take.secrets, recorder.rules.prose)
            first = first or recorded
            self._vet(recorded, first)
        return recorded

    def _prepare(self, request: Request, progress: Progress) -> Recorder:
        rules = load_rules(self.target.port.folder)
        isolation, why = choose_isolation(self.isolation, progress)
        progress(f"Isolation: {isolation} ({why}).")
        plan, _ = make_plan(request, slots_of(request), isolation, progress)
        (entrant,) = plan.entrants.values()
        subject = entrant.subject
        if entrant.environment is None:
            raise InstallError(subject["error"])
        if subject["dirty"] and not self.allow_dirty:
            raise UsageError(
                f"{subject['source']} has uncommitted changes, so no commit says what was run.",
                "Commit them, or give --allow-dirty.",
            )
        if self.format == "docs" and not subject["commit"]:
            progress("No commit is known, so `revision` holds the version. --from gives one.")
        return Recorder(subject, entrant.environment, entrant.known, rules)

    def _vet(self, recorded: Recorded, first: Recorded) -> None:
        next_step = f"Add a rule to {self.target.port.folder / FILE}; docs/recording.md shows how."
        for name, text in recorded.files.items():
            if leaks := find_leaks(json.loads(text), recorded.secrets, recorded.prose):
                raise Refused.because(f"{name} would leak", leaks, next_step)
            if text != first.files[name]:
                changes = compare.changes(first.files[name], text)
                raise Refused.because(f"{name} differs between takes", changes, next_step)
