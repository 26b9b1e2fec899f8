"""What `conform adapt` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.adapt.validate import Validation
from harness.support.files import Json
from harness.support.text import count

_MOST_NAMED = 8


@dataclass(frozen=True)
class AdaptSummary:
    """What came of drafting or checking an adapter, for the terminal and for --json."""

    validation: Validation
    adapter: Path | None  # None if nothing was written
    attempts: int = 0
    remarks: list[str] = field(default_factory=list)  # the drafter's, and the agent's troubles

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(self.validation.problems + self.remarks))

    @property
    def note(self) -> str:
        """One sentence that sums it up."""
        validation = self.validation
        if validation.errors:
            return "The adapter is invalid." if self.adapter else "No draft was valid."
        mapped = len(validation.mapped)
        unmapped = len(validation.unmapped)
        undecided = validation.undecided
        parts = [f"The adapter maps {mapped} of {mapped + unmapped} operations"]
        if gaps := unmapped - len(undecided):
            parts.append(f"declares {count(gaps, 'gap')}")
        if len(undecided) > _MOST_NAMED:
            parts.append(f"leaves out {len(undecided)}")
        elif undecided:
            parts.append(f"leaves out {', '.join(undecided)}")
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
