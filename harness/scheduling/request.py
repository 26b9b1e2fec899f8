"""What the user asked to have run, before anything is installed."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.contract.scenarios import Scenario
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.results import Harm
from harness.sandbox.programs import programs_needed_by
from harness.support.files import Json
from harness.support.paths import DEFAULT_OUT


@dataclass(frozen=True)
class Request:
    """The options of `conform run`. Other commands fill in the few that they need."""

    targets: list[Target]
    scenarios: list[Scenario]
    tmuxes: list[str] = field(default_factory=lambda: [DEFAULT_TMUX])
    protocols: list[str] = field(default_factory=list)  # empty for each scenario's default
    isolation: str = "auto"
    jobs: int | None = None
    repeat: int = 1
    fresh: bool = False
    use_baseline: bool = True
    deadlines: Json = field(default_factory=dict)  # launch settings that override the adapter's
    out: Path = DEFAULT_OUT
    shard: tuple[int, int] | None = None  # --shard: its number, from 1, and the count
    workers: list[str] = field(default_factory=list)  # --tx; they take this machine's place
    after: list[Scenario] = field(default_factory=list)  # each cell's server first serves these
    advisory: bool = False  # failures of a release that has no baseline do not fail the run
    fail_fast: bool = False
    fail_on: Harm | None = None
    faults: tuple[str, ...] = ()  # --fault: the run says how much of each is mended
    is_retry: bool = False  # --last-failed
    # Limits the run to these cells, each given as a port's name, a revision and a scenario.
    only: frozenset[tuple[str, str, str]] | None = None
    more_programs: list[str] = field(default_factory=list)  # a worker installs with no scenarios

    @property
    def programs(self) -> list[str]:
        """The programs to install that only some scenarios need."""
        scenarios = [each.data.settings for each in (*self.after, *self.scenarios)]
        return programs_needed_by(scenarios) + self.more_programs


@dataclass(frozen=True)
class RequestedSubject:
    """A subject before it is installed, when its versions are not yet known."""

    target: int  # an index into the request's targets
    tmux: str
