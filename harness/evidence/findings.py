"""What a check is, and what it yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from harness.evidence.view import Step, View
from harness.model.recording import Line
from harness.model.wire import Exchange

Where = Step | Exchange | Line | None


# The last three are neither a pass nor a fault, and reports count them apart.
Status = Literal["held", "broken", "unsupported", "blocked", "refused", "limited", "declared"]


@dataclass(frozen=True)
class Finding:
    """A check yields one for each thing that it examined, and none if there was nothing."""

    clause: str
    status: Status
    where: Where = None
    summary: str = ""  # what is wrong, the same on every run; or a note; or the reason
    expected: Any = None
    actual: Any = None
    keys: tuple[str, ...] = ()  # the step's `expect` keys that it judges
    detail: Any = None  # what went wrong, where the summary leaves something out
    former: tuple[tuple[str, str], ...] = ()  # each clause and summary that a release gave it
    declaration: str = ""  # what an adapter would declare if the port does this on purpose

    def judging(self, *keys: str) -> "Finding":
        """A key that no finding judges makes its cell an error."""
        return replace(self, keys=keys)

    def in_detail(self, *detail: object) -> "Finding":
        """A baseline entry tells this fault from a worse one by these. Give nothing volatile."""
        return replace(self, detail=detail)

    def settled_by(self, declaration: str) -> "Finding":
        """The report names the declaration after the summary. It is no part of the fingerprint."""
        return replace(self, declaration=declaration)

    def formerly(self, clause: str, summary: str = "") -> "Finding":
        """Baseline entries that were written under the old name still match."""
        return replace(self, former=(*self.former, (clause, summary or self.summary)))


def step_index(where: Where) -> int | None:
    if isinstance(where, Step):
        return where.index
    line = where.line if isinstance(where, Exchange) else where
    return line.get("step") if line else None


def held(clause: str, where: Where = None, note: str = "") -> Finding:
    return Finding(clause, "held", where, note)


def broken(
    clause: str, where: Where, summary: str, expected: Any = None, actual: Any = None
) -> Finding:
    return Finding(clause, "broken", where, summary, expected, actual)


def unsupported(clause: str, where: Where, reason: str) -> Finding:
    return Finding(clause, "unsupported", where, reason)


def declared(clause: str, where: Where, convention: str, choice: object) -> Finding:
    """The port does otherwise than most, and its adapter says so."""
    return Finding(clause, "declared", where, f"the adapter declares {convention} = {choice}")


def verdict(
    clause: str, where: Where, holds: object, summary: str, expected: Any = None, actual: Any = None
) -> Finding:
    return held(clause, where) if holds else broken(clause, where, summary, expected, actual)


CheckFunction = Callable[[View], Iterable[Finding]]


@dataclass(frozen=True)
class Check:
    name: str
    clauses: tuple[str, ...]
    function: CheckFunction


REGISTERED: list[Check] = []


def check(*clauses: str) -> Callable[[CheckFunction], CheckFunction]:
    """Register a check. It runs only on revisions where one of its clauses applies."""

    def register(function: CheckFunction) -> CheckFunction:
        REGISTERED.append(Check(f"{function.__module__}.{function.__name__}", clauses, function))
        return function

    return register
