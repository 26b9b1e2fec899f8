"""The bounded loop around an agent: ask for a draft, validate it, and keep the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from harness.support.errors import ConformError
from harness.support.progress import Progress

ATTEMPTS = 5
AGENT_SECONDS = 180
_RETRIES = 2  # after the agent's first valid draft, since what is left is only advisory


class Validated(Protocol):
    @property
    def is_valid(self) -> bool:
        """Whether it could be delivered."""

    @property
    def is_clean(self) -> bool:
        """Whether nothing is left to improve."""

    @property
    def merit(self) -> tuple[int, ...]:
        """Higher is better."""


Draft = TypeVar("Draft", bound=Validated)


@dataclass
class Rounds(Generic[Draft]):
    best: Draft
    latest: Draft
    attempts: int = 0
    trouble: str = ""  # why the agent gave no further draft


def improve(
    first: Draft,
    ask: Callable[[Draft], str],
    validate: Callable[[str], Draft],
    progress: Progress,
    attempts: int = ATTEMPTS,
) -> Rounds[Draft]:
    """`ask` gives the agent's revision of a draft, and raises ConformError if the agent fails."""
    rounds, valid = Rounds(first, first), 0
    while rounds.attempts < attempts:
        rounds.attempts += 1
        progress(f"Asking the agent, attempt {rounds.attempts}.")
        try:
            text = ask(rounds.latest)
        except ConformError as error:
            rounds.trouble = error.message
            break
        progress(f"Validating attempt {rounds.attempts}.")
        rounds.latest = validate(text)
        rounds.best = max(rounds.latest, rounds.best, key=lambda each: each.merit)
        valid += rounds.latest.is_valid
        if rounds.latest.is_clean or valid > _RETRIES:
            break
    return rounds
