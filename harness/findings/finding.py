"""What a check is, and what it yields."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.evidence.view import Step, View
from harness.model.keys import Kind
from harness.model.recording import Line
from harness.model.wire import Exchange

Where = Step | Exchange | Line | None

# The last three are neither a pass nor a fault, and reports count them apart.
Status = Literal["held", "broken", "unsupported", "blocked", "refused", "limited", "declared"]


@dataclass(frozen=True)
class Finding:
    """A check yields one for each thing that it examined, and none if there was nothing.

    A broken one has no words. Its clause, kind and aspect choose a sentence in wording/, which
    the judge fills in last.
    """

    clause: str
    status: Status
    where: Where = None
    note: str = ""  # for one that is not broken: why it was not judged, or how it held
    kind: Kind | None = None
    aspect: str = ""
    subject: str = ""  # the operation, tool or method that it is about, if `where` does not say
    expected: object = None
    actual: object = None
    details: Mapping[str, object] = field(default_factory=dict)  # other values for its sentence
    expect_keys: tuple[str, ...] = ()  # the keys of the step's `expect` that it judges
    declaration: str = ""  # what an adapter would declare if the port does this on purpose

    def settled_by(self, declaration: str) -> "Finding":
        return replace(self, declaration=declaration)

    def as_blocked(self, reason: str) -> "Finding":
        """The same thing examined, with no verdict on it."""
        return Finding(self.clause, "blocked", self.where, reason, expect_keys=self.expect_keys)

    def judging(self, *expect_keys: str) -> "Finding":
        """A key of `expect` that no finding judges makes its cell an error."""
        return replace(self, expect_keys=expect_keys)

    @property
    def step_index(self) -> int | None:
        if isinstance(self.where, Step):
            return self.where.index
        if isinstance(self.where, Exchange):
            return self.where.line.step
        if self.where is None:
            return None
        return self.where.step


def held(clause: str, where: Where = None, note: str = "") -> Finding:
    return Finding(clause, "held", where, note)


def broken(
    clause: str,
    where: Where,
    kind: Kind,
    aspect: str = "",
    *,
    subject: str = "",
    expected: object = None,
    actual: object = None,
    **details: object,
) -> Finding:
    """`aspect` and `subject` are part of the key, so they must be names, the same in every run."""
    return Finding(
        clause,
        "broken",
        where,
        kind=kind,
        aspect=aspect,
        subject=subject,
        expected=expected,
        actual=actual,
        details=details,
    )


def verdict(
    clause: str,
    where: Where,
    holds: object,
    kind: Kind,
    aspect: str = "",
    *,
    subject: str = "",
    expected: object = None,
    actual: object = None,
    **details: object,
) -> Finding:
    """`held` if `holds` is true, and otherwise `broken` with the other arguments."""
    if holds:
        return held(clause, where)
    return broken(
        clause, where, kind, aspect, subject=subject, expected=expected, actual=actual, **details
    )


def unsupported(clause: str, where: Where, reason: str) -> Finding:
    return Finding(clause, "unsupported", where, reason)


def blocked(clause: str, where: Where, reason: str) -> Finding:
    return Finding(clause, "blocked", where, reason)


def declared(clause: str, where: Where, convention: str, choice: object) -> Finding:
    """The port does otherwise than most, and its adapter says so."""
    return Finding(clause, "declared", where, f"the adapter declares {convention} = {choice}")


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
