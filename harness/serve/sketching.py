"""Have the user's agent write Pikchr, on the loop that repairs adapters."""

import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.adapt.conversation import AgentConversation, require_agent
from harness.adapt.rounds import AGENT_SECONDS, improve
from harness.diagrams.overlaps import overlaps_in
from harness.diagrams.pikchr import PikchrError, render, require_small, require_small_image
from harness.install.tools import provide_fossil
from harness.support.errors import ConformError
from harness.support.progress import Progress
from harness.support.text import count

_FILE = Path("diagram.pikchr")
_UNCHANGED = "The source is as it was, so the change is not made."
_NEW = "Draw this in Pikchr, the diagram language:"
_REVISION = "Make this change to a diagram in Pikchr, and keep the rest of its source as it is:"
_BRIEF = """\
{task}

{description}

Edit {file} in your working folder, or answer with all of its new text in one ```pikchr block.
Nothing may overlap: give boxes `fit`, and make arrows longer than their labels.

The file now holds:

```pikchr
{draft}
```

"""


@dataclass(frozen=True)
class SketchJob:
    agent: list[str]
    description: str
    previous: str  # empty for a new drawing
    scale: float


@dataclass(frozen=True)
class Sketched:
    source: str
    attempts: int
    note: str


@dataclass(frozen=True)
class _Sketch:
    source: str
    is_valid: bool
    problems: list[str] = field(default_factory=list)  # why it is not, or else what overlaps

    @property
    def is_clean(self) -> bool:
        return self.is_valid and not self.problems

    @property
    def merit(self) -> tuple[bool, bool, int]:
        return self.is_valid, _UNCHANGED not in self.problems, -len(self.problems)


def sketch(job: SketchJob, progress: Progress) -> Sketched:
    """The agent's best drawing. Raises ConformError if it made none that can be drawn."""
    agent, fossil = require_agent(tuple(job.agent)), provide_fossil(progress)
    deadline = time.monotonic() + AGENT_SECONDS

    def validated(source: str) -> _Sketch:
        try:
            require_small(source)
            drawing = render(fossil, source)
            require_small_image(drawing, job.scale)
        except PikchrError as error:
            return _Sketch(source, False, [error.message])
        unchanged = [_UNCHANGED] if source.split() == job.previous.split() else []
        return _Sketch(source, True, unchanged + overlaps_in(drawing))

    def ask(latest: _Sketch) -> str:
        brief = _BRIEF.format(
            task=_REVISION if job.previous else _NEW,
            description=job.description,
            file=_FILE,
            draft=latest.source.rstrip("\n"),
        )
        return conversation.revise(latest.source, brief, latest.problems, deadline)

    # What the caller gave is only where the agent starts, and never the answer.
    faults = validated(job.previous).problems if job.previous else []
    start = _Sketch(job.previous, False, [each for each in faults if each != _UNCHANGED])
    with (
        tempfile.TemporaryDirectory(prefix="conform-pikchr-") as folder,
        AgentConversation(agent, Path(folder), _FILE, "ask for a simpler drawing") as conversation,
    ):
        rounds = improve(start, ask, validated, progress)
    best, attempts = rounds.best, count(rounds.attempts, "attempt")
    if not best.is_valid:
        cause = rounds.trouble or f"The last one: {rounds.latest.problems[0]}"
        raise ConformError(
            f"No drawing came of {attempts}. {cause}",
            "Try again, or write the source yourself and call preview_pikchr.",
        )
    notes = [rounds.trouble]
    if _UNCHANGED in best.problems:
        notes.append("The agent left the source as it was.")
    elif best.problems:
        notes.append(f"It is the best of {attempts}, none of which was free of overlaps.")
    return Sketched(best.source, rounds.attempts, " ".join(filter(None, notes)))
