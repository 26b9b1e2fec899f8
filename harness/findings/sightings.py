"""The findings and the calls that a run holds, each with its key and its cell."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from harness.contract.worlds import PLAIN
from harness.model.keys import Case, Key
from harness.model.results import Evidence, Outcome, Result, key_of

# A call in the plain world, with no argument but those that it needs.
SIMPLEST_CASE = Case(worlds=(PLAIN,))


class Symptom(NamedTuple):
    """What went wrong, whatever the conditions were. It is a key without its case."""

    clause: str
    kind: str
    aspect: str
    operation: str


@dataclass(frozen=True, eq=False)
class Sighting:
    """One finding in one cell."""

    result: Result
    index: int  # of the finding among those of the result
    finding: Evidence
    key: Key

    @property
    def scenario(self) -> str:
        return self.result.scenario

    @property
    def symptom(self) -> Symptom:
        return Symptom(self.key.clause, self.key.kind, self.key.aspect, self.key.operation)

    @property
    def is_a_side_effect(self) -> bool:
        return self.key.kind in ("side-effect", "left-behind")

    @property
    def step(self) -> tuple[str, int | None]:
        """The cell and the step. Findings with the same are about one call."""
        return self.result.cell, self.finding.step

    @property
    def tool(self) -> str:
        """The port's own name for what was called, if the run recorded that."""
        return self.finding.tool or self.key.operation

    @property
    def is_excused(self) -> bool:
        return self.finding.known

    @property
    def outcome(self) -> Outcome:
        """That of its result, unless the baseline excuses this one finding."""
        if self.is_excused:
            return "known"
        return self.result.outcome

    @property
    def needs_a_used_server(self) -> bool:
        return self.finding.after_use

    @property
    def is_listed(self) -> bool:
        """Whether a baseline names its fault, even one that is switched off."""
        return bool(self.finding.reason)


@dataclass(frozen=True)
class Attempt:
    """One call that a cell made, whatever came of it."""

    cell: str
    scenario: str
    step: int
    operation: str
    tool: str
    case: Case
    was_refused: bool  # cleanly, for a value or a limit that allows it
    is_blocked: bool  # another fault kept it from being judged
    unsupported: tuple[str, ...]  # the clauses that the port gave no way to judge

    @property
    def was_carried_out(self) -> bool:
        return not self.was_refused and not self.is_blocked


def sightings_in(results: Iterable[Result]) -> list[Sighting]:
    sightings = []
    for result in results:
        for index, finding in enumerate(result.findings):
            sightings.append(Sighting(result, index, finding, key_of(result, finding)))
    return sightings


def attempts_in(results: Iterable[Result]) -> list[Attempt]:
    attempts = []
    for result in results:
        for call in result.calls or []:
            attempt = Attempt(
                cell=result.cell,
                scenario=result.scenario,
                step=call.step,
                operation=call.operation,
                tool=call.tool,
                case=Case.from_stored(call.case),
                was_refused=call.refused,
                is_blocked=call.blocked,
                unsupported=tuple(call.unsupported),
            )
            attempts.append(attempt)
    return attempts
