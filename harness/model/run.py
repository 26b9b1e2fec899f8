"""run.json, which is the one source of every report. Its schema is in contracts/schemas/."""

import re
from typing import Literal

from harness.model.coverage import Coverage
from harness.model.results import Cell, Harm, Outcome, Owner, Result
from harness.model.stored import Record, always_written
from harness.model.subject import Subject
from harness.support.files import Json


class ExampleRef(Record, frozen=True):
    """Where one finding is in a run."""

    cell: str
    clause: str
    finding: int  # an index into the findings of that result


class FaultRecord(Record, frozen=True):
    """One bug of one release. Each of its findings bears its name."""

    name: str
    port: str
    version: str
    outcome: Outcome  # `known` only if the baseline excuses all of it
    harm: Harm
    owner: Owner
    owner_is_guess: bool
    title: str
    pattern: str  # what its failing calls have in common, and which near call passed
    tools: list[str]
    cells: list[str]
    example: ExampleRef  # the simplest
    trap: str = ""
    remedy: str = ""
    reason: str = ""  # the baseline's
    link: str = ""
    returned: bool = False


class FaultProgress(Record, frozen=True):
    """How much of one known fault is mended. A place is one call's worth of it."""

    port: str
    version: str
    fault: str
    places: int
    mended: int
    not_run: int
    still_in: list[str]  # scenarios
    changed_in: list[str]  # scenarios in which it now fails in another way
    needs_tmux: list[str]  # versions on which alone some of its places show
    unrecorded: bool  # something is mended that the baseline does not yet say


class Exploration(Record, frozen=True):
    """What `conform explore` tried."""

    seed: int
    steps: int
    operations: dict[str, int]  # how often each one that the adapter maps was called
    worlds: dict[str, int]  # how many calls met each


class Stale(Record, frozen=True):
    """An entry of a baseline, of which some or all no longer fails."""

    port: str
    file: str
    fault: str
    scenarios: list[str]
    scenario: str  # the first of them
    clause: str
    failure: str  # the entry's reason
    why: str


class ShardSubject(Record, frozen=True):
    """A subject's id, and the baseline that the shard held it to."""

    subject: str
    known: Json  # a harness.baseline.layers.Baseline


class ShardPlan(Record, frozen=True):
    """All that `conform merge` needs of a shard, without the ports' folders."""

    index: int
    count: int
    plan: str  # a digest that all the shards of one run share
    cells: dict[str, int]  # each one's place in the whole run
    rows: dict[str, ShardSubject]


class StoredClause(Record, frozen=True, omit_defaults=False):
    """A clause as it was when the run was made, so that a report needs no contract.

    harness.contract.clauses.Clause says what each field means.
    """

    text: str
    level: Literal["must", "should", "note"]
    authority: str
    id: str = ""
    link: str = ""
    modern_link: str = ""
    revisions: list[str] = []
    passive: bool = False
    blocks: bool = False
    unchecked: str = ""
    reason: str = ""
    first_link: str = ""
    same_rule_as: str = ""
    usual_owner: Owner | None = None
    harm: dict[str, Harm] = {}


class RunCounts(Record, frozen=True, omit_defaults=False):
    """How much of a run neither passed nor failed."""

    # These three count calls, as the fields of Result do.
    refusals: int = 0
    limits: int = 0
    choices: int = 0
    unjudged: int = 0  # clauses that known faults blocked


class Run(Record, frozen=True):
    """All of run.json. A RunWriter makes one, and `load_run` reads one."""

    format: int
    harness: str
    contracts: str  # their SHA-256
    started: str
    seconds: float
    interrupted: bool
    subjects: list[Subject]
    clauses: dict[str, StoredClause]  # those that the results name
    cells: list[Cell]
    results: list[Result]
    stale: list[Stale]
    faults: list[FaultRecord]  # new before known, and then the worst first
    flaky: list[str]  # cells whose verdicts differed between repeats
    harness_from: str = ""  # its repository on GitHub, as OWNER/NAME
    fixed: list[Stale] = always_written([])  # a release's known failures that this subject lacks
    progress: list[FaultProgress] = always_written([])
    fail_on: Harm | None = None  # any fault this bad or worse fails the run, known or not
    whole: list[str] = always_written([])  # subjects that were given every cell of the contract
    counts: RunCounts | None = None  # the earliest runs have none
    coverage: dict[str, Coverage] = always_written({})  # by subject
    exploration: Exploration | None = None
    shard: ShardPlan | None = None
    drafts: list[str] = []  # the drafts of baselines that it wrote, relative to its folder
    machine_paths: dict[str, str] = {}  # private folders, and what reports call each


def badge_file(port: str) -> str:
    """The name of the file that holds the port's badge."""
    return re.sub(r"[^\w-]", "_", port) + ".svg"
