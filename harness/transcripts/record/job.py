"""`conform record` from end to end: install, record, vet, and then write or check."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness.conductor.connection import CLIENT_INFO, CLIENTS
from harness.contract.scenarios import select_scenarios
from harness.install.checkout import read_source
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.scenario import scenario_to_json
from harness.model.stored import to_json
from harness.sandbox.choose import choose_isolation
from harness.scheduling.plan import make_plan
from harness.scheduling.request import Request
from harness.scheduling.slots import slots_of
from harness.support.backups import write_generated
from harness.support.errors import InstallError, UsageError
from harness.support.paths import PACKAGE
from harness.support.progress import Progress
from harness.transcripts.record import compare, host, native, site, stored, trim
from harness.transcripts.record.leaks import Secret, find_leaks
from harness.transcripts.record.rules import FILE, load_rules
from harness.transcripts.record.take import Recorder
from harness.transcripts.record.vetting import Refused


class Recorded(NamedTuple):
    files: dict[str, str]  # their text, by relative path
    leaks_in: Callable[[Any], list[str]]


@dataclass(frozen=True)
class RecordJob:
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
        is_pinned = not target.is_local and target.version in (None, port.version)
        if not is_pinned or self.tmux != DEFAULT_TMUX:
            return scratch
        if port.folder.is_relative_to(PACKAGE):  # an installed package is not ours to write to
            return own if checking and own.is_dir() and not scratch.is_dir() else scratch
        return own

    def write(self, folder: Path) -> list[Path]:
        """Nothing is written unless every file is fit."""
        files = self._record(folder, checking=False).files
        stored.require_room(folder, list(files))
        for name, text in files.items():
            write_generated(folder / name, text, self.progress)
        return [folder / name for name in files]

    def check(self, folder: Path) -> dict[str, list[str]]:
        """What is wrong with each stored file."""
        return compare.check_folder(folder, *self._record(folder, checking=True))

    def _record(self, folder: Path, checking: bool) -> Recorded:
        if self.format == "native":
            stored.refuse_newer_files(folder)
        request = Request([self.target], select_scenarios(["example/*"]), [self.tmux])
        recorder = self._prepare(request)
        rules = recorder.rules
        of_machine = host.path_secrets(self.target, recorder.environment) + host.rule_secrets(rules)
        names = host.name_secrets(_common_words(recorder, request))
        first: dict[str, str] = {}
        for number in range(1, self.repeat + 1):
            self.progress(f"Recording {recorder.subject.id}, take {number} of {self.repeat}.")
            take = recorder.take(request.scenarios)
            if self.format == "docs":
                files = site.files_of(take, recorder, folder)
            else:
                files = native.files_of(take, recorder)
            secrets = of_machine + take.secrets
            # A file that is the same as the stored one has not got a name from this machine.
            self._refuse_leaks(files, secrets if checking else secrets + names, rules.prose)
            first = first or files
            self._refuse_differences(first, files)
        if self.repeat > 1:
            self.progress(f"All {self.repeat} takes are byte-identical.")
        return Recorded(files, partial(find_leaks, secrets=secrets + names, prose=rules.prose))

    def _prepare(self, request: Request) -> Recorder:
        rules = load_rules(self.target.port.folder, self.target.port.base)
        for checkout in (self.target.source, *self.target.libraries):
            if checkout and not self.allow_dirty and read_source(checkout).dirty:
                raise UsageError(
                    f"{checkout} has uncommitted changes, so no commit says what was run.",
                    "Commit them, or give --allow-dirty.",
                )
        isolation, why = choose_isolation(self.isolation, [self.target], self.progress)
        self.progress(f"Isolation: {isolation} ({why}).")
        plan, _ = make_plan(request, slots_of(request), isolation, self.progress)
        (prepared,) = plan.prepared_subjects.values()
        subject = prepared.subject
        if prepared.environment is None:
            raise InstallError(subject.error)
        if self.format == "docs" and not subject.commit:
            self.progress("No commit is known, so `revision` holds the version. --from gives one.")
        return Recorder(prepared, rules, self.progress)

    @property
    def _add_a_rule(self) -> str:
        return f"Add a rule to {self.target.port.folder / FILE}; docs/recording.md shows how."

    def _refuse_leaks(
        self, files: dict[str, str], secrets: list[Secret], prose: frozenset[str]
    ) -> None:
        for name, text in files.items():
            if leaks := find_leaks(json.loads(text), secrets, prose):
                raise Refused.because(f"{name} would leak", leaks, self._add_a_rule)

    def _refuse_differences(self, first: dict[str, str], files: dict[str, str]) -> None:
        for name, text in files.items():
            if text != first[name]:
                changes = compare.changes(json.loads(first[name]), json.loads(text))
                changes = changes or ["the order of its keys"]
                raise Refused.because(f"{name} differs between takes", changes, self._add_a_rule)


def _common_words(recorder: Recorder, request: Request) -> list[object]:
    """What the files hold on any machine, whatever its user and host are called."""
    subject, rules = recorder.subject, recorder.rules
    return [
        *(to_json(recorder.surface), subject.repository, subject.origin, CLIENT_INFO, CLIENTS),
        *(trim.LEFT_OUT, trim.HASHED, rules.words, [asdict(rule) for rule in rules.rules]),
        *(scenario_to_json(each.data) for each in request.scenarios),
    ]
