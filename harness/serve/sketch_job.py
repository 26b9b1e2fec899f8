"""What `generate_pikchr` and its child process, harness.cli.pikchr_job, send each other as JSON."""

from harness.model.stored import Record


class SketchJob(Record, frozen=True):
    """What the agent is asked to draw."""

    agent: list[str]  # its command, as words
    description: str
    previous: str  # the source to revise; empty for a new drawing
    scale: float


class SketchResult(Record, frozen=True):
    """The agent's best drawing."""

    source: str
    attempts: int
    note: str  # what is still wrong with it, or went wrong with the agent
