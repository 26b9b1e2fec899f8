"""`conform record` from end to end: install, record, vet, and then write or check."""

import json
from collections.abc import Callable
from dataclasses import dataclass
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
from harness.transcripts.record.vetting import UnfitRecording


class RecordedFiles(NamedTuple):
    """The files of a take, and a search for what they must not hold."""

    files: dict[str, str]  # their text, by relative path
    leaks_in: Callable[[Any], list[str]]


@dataclass(frozen=True)
class RecordJob:
    """The options of one `conform record`. Call `write` or `check`."""

    target: Target
    progress: Progress
    tmux: str = DEFAULT_TMUX
    isolation: str = "auto"
    format: str = "native"
    allow_dirty: bool = False
    repeat: int = 1

    def default_folder(self, checking: bool) -> Path:
        """The folder to use if --out names none."""
        if self.format == "docs":
            return Path("reports/docs")
        port = self.target.port
        own = port.folder / "transcripts"
        scratch = Path("reports/transcripts", port.name)
        # The port's own folder is for the release that port.toml names, on the default tmux.
        is_pinned = not self.target.is_local and self.target.version in (None, port.version)
        if not is_pinned or self.tmux != DEFAULT_TMUX:
            return scratch
        if not port.folder.is_relative_to(PACKAGE):
            return own
        # An installed package is not ours to write to, but we may check the files that it has.
        if checking and own.is_dir() and not scratch.is_dir():
            return own
        return scratch

    def write(self, folder: Path) -> list[Path]:
        """Record, and return the paths written. Nothing is written unless every file is fit."""
        files = self._record(folder, checking=False).files
        stored.require_ours(folder, list(files))
        for name, text in files.items():
            write_generated(folder / name, text, self.progress)
        return [folder / name for name in files]

    def check(self, folder: Path) -> dict[str, list[str]]:
        """Record, and return what is wrong with each stored file."""
        fresh = self._record(folder, checking=True)
        return compare.check_folder(folder, fresh.files, fresh.leaks_in)

    def _record(self, folder: Path, checking: bool) -> RecordedFiles:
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
            # A check does not look for our names here. A file that is the same as the stored one
            # cannot have got them from this machine, and one that differs is searched later.
            self._refuse_leaks(files, secrets if checking else secrets + names, rules.prose)
            first = first or files
            self._refuse_differences(first, files)
        if self.repeat > 1:
            self.progress(f"All {self.repeat} takes are byte-identical.")
        return RecordedFiles(files, partial(find_leaks, secrets=secrets + names, prose=rules.prose))

    def _prepare(self, request: Request) -> Recorder:
        rules = load_rules(self.target.port.folder, self.target.port.base)
        if not self.allow_dirty:
            self._refuse_dirty_checkouts()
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

    def _refuse_dirty_checkouts(self) -> None:
        for checkout in (self.target.source, *self.target.libraries):
            if checkout and read_source(checkout).dirty:
                raise UsageError(
                    f"{checkout} has uncommitted changes, so no commit says what was run.",
                    "Commit them, or give --allow-dirty.",
                )

    @property
    def _add_a_rule(self) -> str:
        return f"Add a rule to {self.target.port.folder / FILE}; docs/recording.md shows how."

    def _refuse_leaks(
        self, files: dict[str, str], secrets: list[Secret], prose: frozenset[str]
    ) -> None:
        for name, text in files.items():
            if leaks := find_leaks(json.loads(text), secrets, prose):
                raise UnfitRecording.because(f"{name} would leak", leaks, self._add_a_rule)

    def _refuse_differences(self, first: dict[str, str], files: dict[str, str]) -> None:
        for name, text in files.items():
            if text != first[name]:
                changes = compare.changes(json.loads(first[name]), json.loads(text))
                changes = changes or ["the order of its keys"]
                raise UnfitRecording.because(
                    f"{name} differs between takes", changes, self._add_a_rule
                )


def _common_words(recorder: Recorder, request: Request) -> list[object]:
    """What the files hold on any machine, whatever its user and host are called."""
    return [
        to_json(recorder.surface),
        recorder.subject.repository,
        recorder.subject.origin,
        CLIENT_INFO,
        CLIENTS,
        trim.LEFT_OUT,
        trim.HASHED,
        recorder.rules.words,
        to_json(recorder.rules.rules),
        [scenario_to_json(scenario.data) for scenario in request.scenarios],
    ]
