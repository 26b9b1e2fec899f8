"""What `conform adapt` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.adapt.validate import Verdict
from harness.support.files import Json
from harness.support.text import count

_MOST_NAMED = 8


@dataclass
class Outcome:
    verdict: Verdict
    adapter: Path | None  # None if nothing was written
    attempts: int = 0
    remarks: list[str] = field(default_factory=list)  # the drafter's, and the agent's troubles

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys([*self.verdict.errors, *self.verdict.failures, *self.remarks]))

    @property
    def note(self) -> str:
        verdict = self.verdict
        if verdict.errors:
            return "The adapter is invalid." if self.adapter else "No draft was valid."
        total, gaps = len(verdict.mapped + verdict.unmapped), len(verdict.unmapped)
        parts = [f"The adapter maps {len(verdict.mapped)} of {total} operations"]
        if declared := gaps - len(verdict.undecided):
            parts.append(f"declares {count(declared, 'gap')}")
        if len(verdict.undecided) > _MOST_NAMED:
            parts.append(f"leaves out {len(verdict.undecided)}")
        elif verdict.undecided:
            parts.append(f"leaves out {', '.join(verdict.undecided)}")
        examples = "the examples fail" if verdict.failures else "no example fails"
        return f"{', and '.join(parts)}; {examples}."

    def to_json(self) -> Json:
        verdict = self.verdict
        return {
            "status": verdict.status,
            "adapter": str(self.adapter) if self.adapter else None,
            "run": str(verdict.run) if verdict.run else None,
            "mapped": verdict.mapped,
            "unmapped": verdict.unmapped,
            "problems": self.problems,
            "attempts": self.attempts,
            "note": self.note,
        }
