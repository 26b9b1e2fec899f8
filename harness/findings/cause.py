"""What a finding is put down to. Findings with equal causes are one fault."""

from dataclasses import dataclass
from enum import Enum

from harness.findings.sightings import Sighting


class By(Enum):
    """What the failing calls of one cause have in common."""

    RULE = "rule"  # of the protocol
    TRAP = "trap"
    VALUE = "value"  # one that no trap explains
    WORLD = "world"  # likewise
    TOOL = "tool"
    ARGUMENT = "argument"  # of one tool
    MANY_VALUES = "many values"  # of one argument, in any tool
    STORED_VALUE = "stored value"  # one tool misreads what tmux holds
    SHARED_CODE = "shared code"  # several tools have one symptom
    SYMPTOM = "symptom"  # there was nothing to contrast it with


@dataclass(frozen=True)
class Cause:
    """For example `Cause(By.TRAP, ("final-semicolon",))`, or a tool and one of its arguments."""

    by: By
    names: tuple[str, ...]

    @property
    def trap(self) -> str:
        """The name of its trap, or "" if it is no trap."""
        if self.by is By.TRAP:
            return self.names[0]
        return ""


def join(causes: dict[Sighting, Cause], alike: set[Cause], into: Cause) -> None:
    """Give the cause `into` to every finding that has one of the causes `alike`."""
    for sighting, cause in causes.items():
        if cause in alike:
            causes[sighting] = into
