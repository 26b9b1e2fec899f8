"""`conform record` from end to end: install, record, vet, and then write or check."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from harness.catalog.scenarios import select_scenarios
from harness.conductor.connection import CLIENT_INFO
from harness.errors import InstallError, UsageError
from harness.files import write_atomic
from harness.paths import PACKAGE
from harness.progress import Progress
from harness.record import compare, host, native, site, stored, trim
from harness.record.leaks import Secret, find_leaks
from harness.record.rules import FILE, load_rules
from harness.record.take import Recorder
from harness.record.vetting import Refused
from harness.runner.plan import Request, make_plan, slots_of
from harness.sandbox.choose import choose_isolation
from harness.subject import DEFAULT_TMUX, Target
from harness.text import count

FORMATS = {"native": native.files_of, "docs": site.files_of}


class Recorded(NamedTuple):
    files: dict[str, str]  # their text, by relative path
    secrets: list[Secret]  # what no file may hold
    names: list[Secret]  # the user's and the host's, which may be words of the port's too


@dataclass(frozen=True)
class Job:
    target: Target
    progress: Progress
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

    def write(self, folder: Path) -> list[Path]:
        """Nothing is written unless every file is fit."""
        recorder, recorded = self._record(folder)
        self._refuse_leaks(recorded.files, recorded.names, recorder)
        for name, text in recorded.files.items():
            write_atomic(folder / name, text)
        return [folder / name for name in recorded.files]

    def check(self, folder: Path) -> dict[str, list[str]]:
        """What is wrong with each stored file. One that is the same passes under any user name."""
        recorder, recorded = self._record(folder)
        secrets, prose = recorded.secrets + recorded.names, recorder.rules.prose
        return compare.check_folder(
            folder, recorded.files, lambda value: find_leaks(value, secrets, prose)
        )

    def _record(self, folder: Path) -> tuple[Recorder, Recorded]:
        if self.format == "native":
            stored.refuse_newer_files(folder)
        request = Request([self.target], select_scenarios(["example/*"]), [self.tmux])
        recorder = self._prepare(request)
        subject, rules = recorder.subject, recorder.rules
        of_machine = host.path_secrets(self.target, recorder.environment) + host.rule_secrets(rules)
        first: dict[str, str] = {}
        for number in range(1, self.repeat + 1):
            self.progress(f"Recording {subject['id']}, take {number} of {self.repeat}.")
            take = recorder.take(request.scenarios)
            files, secrets = FORMATS[self.format](take, recorder), of_machine + take.secrets
            self._refuse_leaks(files, secrets, recorder)
            first = first or files
            self._refuse_differences(first, files)
        if self.repeat > 1:
            self.progress(f"All {count(self.repeat, 'take')} are byte-identical.")
        words = [
            *(subject["surface"], subject["repository"], subject["origin"], CLIENT_INFO),
            *(trim.LEFT_OUT, trim.HASHED, rules.words, [asdict(rule) for rule in rules.rules]),
            *(each.data for each in request.scenarios),
        ]
        return recorder, Recorded(files, secrets, host.name_secrets(words))

    def _prepare(self, request: Request) -> Recorder:
        rules = load_rules(self.target.port.folder)
        isolation, why = choose_isolation(self.isolation, self.progress)
        self.progress(f"Isolation: {isolation} ({why}).")
        plan, _ = make_plan(request, slots_of(request), isolation, self.progress)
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
            self.progress("No commit is known, so `revision` holds the version. --from gives one.")
        return Recorder(entrant, rules, self.progress)

    @property
    def _add_a_rule(self) -> str:
        return f"Add a rule to {self.target.port.folder / FILE}; docs/recording.md shows how."

    def _refuse_leaks(self, files: dict[str, str], secrets: list[Secret], by: Recorder) -> None:
        for name, text in files.items():
            if leaks := find_leaks(json.loads(text), secrets, by.rules.prose):
                raise Refused.because(f"{name} would leak", leaks, self._add_a_rule)

    def _refuse_differences(self, first: dict[str, str], files: dict[str, str]) -> None:
        for name, text in files.items():
            if text != first[name]:
                changes = compare.changes(json.loads(first[name]), json.loads(text))
                changes = changes or ["the order of its keys"]
                raise Refused.because(f"{name} differs between takes", changes, self._add_a_rule)
