"""What `conform adapt` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.adapt.validate import Validation
from harness.support.files import Json
from harness.support.text import count

_MOST_NAMED = 8


@dataclass
class AdaptSummary:
    validation: Validation
    adapter: Path | None  # None if nothing was written
    attempts: int = 0
    remarks: list[str] = field(default_factory=list)  # the drafter's, and the agent's troubles

    @property
    def problems(self) -> list[str]:
        return list(
            dict.fromkeys([*self.validation.errors, *self.validation.failures, *self.remarks])
        )

    @property
    def note(self) -> str:
        validation = self.validation
        if validation.errors:
            return "The adapter is invalid." if self.adapter else "No draft was valid."
        total, gaps = len(validation.mapped + validation.unmapped), len(validation.unmapped)
        parts = [f"The adapter maps {len(validation.mapped)} of {total} operations"]
        if declared := gaps - len(validation.undecided):
            parts.append(f"declares {count(declared, 'gap')}")
        if len(validation.undecided) > _MOST_NAMED:
            parts.append(f"leaves out {len(validation.undecided)}")
        elif validation.undecided:
            parts.append(f"leaves out {', '.join(validation.undecided)}")
        examples = "the examples fail" if validation.failures else "no example fails"
        return f"{', and '.join(parts)}; {examples}."

    def to_json(self) -> Json:
        validation = self.validation
        return {
            "status": validation.status,
            "adapter": str(self.adapter) if self.adapter else None,
            "run": str(validation.run) if validation.run else None,
            "mapped": validation.mapped,
            "unmapped": validation.unmapped,
            "problems": self.problems,
            "attempts": self.attempts,
            "note": self.note,
        }
