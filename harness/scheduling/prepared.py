"""A subject once its install has ended, well or badly."""

from dataclasses import dataclass, field

from harness.baseline.layers import Baseline
from harness.model.adapter import Surface
from harness.model.stored import from_json, to_json
from harness.model.subject import Subject
from harness.sandbox.backend import Environment
from harness.support.files import Json


@dataclass(frozen=True)
class PreparedSubject:
    """A subject, with all that a worker needs to run it."""

    subject: Subject
    environment: Environment | None  # None if it could not be installed
    # Even with --no-baseline, it gives faults their names.
    baseline: Baseline = field(default_factory=Baseline)

    @property
    def surface(self) -> Surface:
        assert self.subject.surface, "a subject that was not installed is never played"
        return self.subject.surface

    @property
    def excusing(self) -> Baseline:
        """The known faults that do not fail the run. With --no-baseline there are none."""
        return Baseline() if self.subject.no_baseline else self.baseline

    @property
    def arguments(self) -> list[str]:
        """The words of `conform run` that choose this subject."""
        chosen = self.subject.chosen_by
        assert chosen, "every subject of a live run says how it was chosen"
        words = [chosen.target]
        if chosen.source:
            words += ["--from", chosen.source]
        for library in chosen.libraries:
            words += ["--with", library]
        if self.subject.baseline:
            words += ["--baseline", self.subject.baseline]
        if chosen.server:
            words += ["--server", chosen.server]
        for mount in chosen.mounts:
            words += ["--mount", mount]
        return [*words, "--tmux", chosen.tmux, "--isolation", self.subject.isolation]

    def to_json(self) -> Json:
        return {
            "subject": to_json(self.subject),
            "environment": to_json(self.environment),
            "baseline": self.baseline.stored(),
        }

    @classmethod
    def from_json(cls, data: Json) -> "PreparedSubject":
        environment = None
        if data["environment"]:
            environment = from_json(data["environment"], Environment)
        subject = from_json(data["subject"], Subject)
        return cls(subject, environment, Baseline.from_stored(data["baseline"]))
