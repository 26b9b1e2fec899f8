"""Have the user's agent write Pikchr, on the loop that repairs adapters."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness.adapt.conversation import AgentConversation, require_agent
from harness.adapt.rounds import AGENT_SECONDS, Rounds, improve
from harness.diagrams.overlaps import overlaps_in
from harness.diagrams.pikchr import PikchrError, render, require_small, require_small_image
from harness.install.tools import provide_fossil
from harness.serve.sketch_job import SketchJob, SketchResult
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
class _Sketch:
    """One version of the source, once it has been validated. `improve` keeps the best one."""

    source: str
    is_valid: bool  # it can be drawn
    flaws: list[str]  # why it cannot be drawn, or else what overlaps in it
    is_unchanged: bool = False  # it is the source that the agent was to revise

    @property
    def problems(self) -> list[str]:
        """What the agent is told to mend."""
        if self.is_unchanged:
            return [_UNCHANGED, *self.flaws]
        return self.flaws

    @property
    def is_clean(self) -> bool:
        return self.is_valid and not self.problems

    @property
    def merit(self) -> tuple[bool, bool, int]:
        return self.is_valid, not self.is_unchanged, -len(self.flaws)


def sketch(job: SketchJob, progress: Progress) -> SketchResult:
    """The agent's best drawing. Raises ConformError if it made none that can be drawn."""
    agent = require_agent(tuple(job.agent))
    fossil = provide_fossil(progress)
    deadline = time.monotonic() + AGENT_SECONDS

    def validated(source: str) -> _Sketch:
        try:
            require_small(source)
            drawing = render(fossil, source)
            require_small_image(drawing, job.scale)
        except PikchrError as error:
            return _Sketch(source, is_valid=False, flaws=[error.message])
        is_unchanged = source.split() == job.previous.split()
        return _Sketch(source, is_valid=True, flaws=overlaps_in(drawing), is_unchanged=is_unchanged)

    def ask(latest: _Sketch) -> str:
        brief = _BRIEF.format(
            task=_REVISION if job.previous else _NEW,
            description=job.description,
            file=_FILE,
            draft=latest.source.rstrip("\n"),
        )
        return conversation.revise(latest.source, brief, latest.problems, deadline)

    # What the caller gave is only where the agent starts. It counts as invalid, so that it is
    # never the answer.
    flaws = validated(job.previous).flaws if job.previous else []
    start = _Sketch(job.previous, is_valid=False, flaws=flaws)
    with (
        tempfile.TemporaryDirectory(prefix="conform-pikchr-") as folder,
        AgentConversation(agent, Path(folder), _FILE, "ask for a simpler drawing") as conversation,
    ):
        rounds = improve(start, ask, validated, progress)
    return _result_of(rounds)


def _result_of(rounds: Rounds[_Sketch]) -> SketchResult:
    best = rounds.best
    attempts = count(rounds.attempts, "attempt")
    if not best.is_valid:
        cause = rounds.trouble or f"The last one: {rounds.latest.problems[0]}"
        raise ConformError(
            f"No drawing came of {attempts}. {cause}",
            "Try again, or write the source yourself and call preview_pikchr.",
        )
    notes = []
    if rounds.trouble:
        notes.append(rounds.trouble)
    if best.is_unchanged:
        notes.append("The agent left the source as it was.")
    elif best.flaws:
        notes.append(f"It is the best of {attempts}, none of which was free of overlaps.")
    return SketchResult(best.source, rounds.attempts, " ".join(notes))
