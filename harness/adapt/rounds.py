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
    """A draft of any kind, after it has been validated."""

    @property
    def is_valid(self) -> bool:
        """Whether it could be delivered."""

    @property
    def is_clean(self) -> bool:
        """Whether nothing is left to improve."""

    @property
    def merit(self) -> tuple[int, ...]:
        """Higher is better."""


DraftT = TypeVar("DraftT", bound=Validated)


@dataclass
class Rounds(Generic[DraftT]):
    """How far the agent has got. `improve` gives it."""

    best: DraftT
    latest: DraftT
    attempts: int = 0
    trouble: str = ""  # why the agent gave no further draft


def improve(
    first: DraftT,
    ask: Callable[[DraftT], str],
    validate: Callable[[str], DraftT],
    progress: Progress,
    attempts: int = ATTEMPTS,
) -> Rounds[DraftT]:
    """Ask for revisions of `first` until one is clean, or the attempts are used up.

    `ask` gives the agent's revision of a draft, and raises ConformError if the agent fails.
    """
    rounds = Rounds(best=first, latest=first)
    valid_drafts = 0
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
        if rounds.latest.merit >= rounds.best.merit:
            rounds.best = rounds.latest
        if rounds.latest.is_valid:
            valid_drafts += 1
        if rounds.latest.is_clean or valid_drafts > _RETRIES:
            break
    return rounds
