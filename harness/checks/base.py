"""What a check is, and what it yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from harness.checks.view import Step, View
from harness.recording import Line
from harness.wire import Exchange

Where = Step | Exchange | Line | None


@dataclass(frozen=True)
class Finding:
    """A check yields one for each thing that it examined, and none if there was nothing."""

    clause: str
    status: Literal["held", "broken", "unsupported", "blocked"]
    where: Where = None
    summary: str = ""  # what is wrong, the same on every run; or a note; or the reason
    expected: Any = None
    actual: Any = None


def held(clause: str, where: Where = None, note: str = "") -> Finding:
    return Finding(clause, "held", where, note)


def broken(
    clause: str, where: Where, summary: str, expected: Any = None, actual: Any = None
) -> Finding:
    return Finding(clause, "broken", where, summary, expected, actual)


def unsupported(clause: str, where: Where, reason: str) -> Finding:
    return Finding(clause, "unsupported", where, reason)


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
