"""Verdicts, and run.json: the one source of every report. Its schema is in contracts/schemas/."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import UNSET

from harness.model.adapter import Surface
from harness.model.keys import Case, Key, StoredCase
from harness.model.ports import Checkout
from harness.model.recording import CellKey, Trace
from harness.model.stored import Record, always_written
from harness.model.wire import dig
from harness.support.files import Json

Outcome = Literal["pass", "fail", "warn", "known", "unsupported", "blocked", "error"]
WORST_FIRST: tuple[Outcome, ...] = (
    *("fail", "error", "warn", "known", "blocked", "pass", "unsupported"),
)
EXAMINED: frozenset[Outcome] = frozenset({"pass", "fail", "warn", "known"})
DRAFT_REASON = "Not yet explained"  # how the reason of a drafted baseline entry starts


Harm = Literal["damages", "misleads", "refuses", "protocol"]
WORST_HARM_FIRST: tuple[Harm, ...] = ("damages", "misleads", "refuses", "protocol")
Owner = Literal["server", "library", "sdk", "tmux", "adapter", "unknown"]


class Evidence(Record, frozen=True):
    """One way in which a clause was broken. Long values are folded; the recording has all."""

    summary: str  # for a reader. No code may depend on its words

    # With its result's clause, these four are its key.
    kind: str
    case: StoredCase
    operation: str = ""
    aspect: str = ""

    fault: str = ""  # the name of the fault that it belongs to
    tool: str = ""
    trap: str = ""  # the one that its written scenario is about
    id: str = ""  # only in a run of release 0.1.0, which knew findings by this

    known: bool = False  # the baseline excuses it
    returned: bool = False  # the baseline had it as mended
    reason: str = ""  # that of the baseline's entry, even if the baseline was switched off
    owner: Owner | None = None  # likewise
    link: str = ""  # likewise

    intermittent: bool = False  # it was seen, and the cell's rerun command did not show it
    after_use: bool = False  # it was seen only on a server that had served other scenarios

    step: int | None = None  # an index into the recording's steps
    plain: list[str] = []  # the call as a tmux command
    trace: Trace | None = None
    compares: str = ""  # what the next two are. They are UNSET if nothing was compared
    expected: Any = UNSET
    actual: Any = UNSET
    request: str = ""  # raw lines
    reply: str = ""


class StoredCall(Record, frozen=True):
    """One call that a cell made, whatever came of it."""

    step: int
    operation: str
    tool: str
    case: StoredCase
    refused: bool = False  # cleanly, for a value or a limit that allows it
    blocked: bool = False  # another fault kept it from being judged
    unsupported: list[str] = []  # the clauses that the port gave no way to judge


class ExampleRef(Record, frozen=True):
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


class UnjudgedCalls(Record, frozen=True):
    """How many calls were neither passed nor failed. Result says what each field counts."""

    refusals: int = 0
    limits: int = 0
    choices: int = 0

    @property
    def total(self) -> int:
        return self.refusals + self.limits + self.choices


class Result(CellKey, frozen=True):
    """The verdict on one clause in one cell."""

    cell: str
    clause: str
    outcome: Outcome
    findings: list[Evidence] = []
    reason: str = ""  # for unsupported, blocked, error and known; or a note on a pass
    link: str = ""  # the baseline's, for known
    # The tools and arguments whose work it judged. For server.answers, all that were called.
    tools: dict[str, list[str]] | None = None
    calls: list[StoredCall] | None = None  # only for server.answers
    served_before: list[str] = []  # its findings with `after_use` show after these
    intermittent: bool = False  # as in Evidence, for an error that has no findings
    id: str = ""  # likewise
    rerun_untried: bool = False  # it was seen on a used server, and not played again
    # How many calls were neither passed nor failed:
    refusals: int = 0  # an awkward value was refused, which its scenario allows
    limits: int = 0  # a value was refused that is outside a limit which the port declares
    choices: int = 0  # the adapter declares the other choice of a convention


class Cell(CellKey, frozen=True):
    id: str
    subject: str  # the id of its Subject
    title: str
    outcome: Outcome
    gaps: int  # clauses that are unsupported
    rerun: list[str]  # the command that runs this cell alone, as words
    rerun_by: str = ""  # which command that is, if it is not `run`
    after: list[str] = []  # what that command gives as --after
    scenario_file: str = ""  # what it gives as --scenario, if that is not the id
    intermittent: bool = False  # something new went wrong in it, and did not come back
    own_scenario: bool = False  # from a file of the user's, and no part of the contract
    in_part: bool = False  # from a transcript, which holds too little for many checks
    seconds: float | None = None
    recording: str = ""  # relative to the run's folder
    stderr: str = ""  # its end, where something went wrong
    # The sums of those of its results.
    refusals: int = 0
    limits: int = 0
    choices: int = 0


class Choosing(Record, frozen=True):
    """How a command line chose a subject."""

    target: str  # PORT[@VERSION]
    tmux: str
    source: str = ""  # --from
    libraries: list[str] = []  # --with
    server: str = ""
    mounts: list[str] = []


class Subject(Record, frozen=True):
    """A port at one version on one tmux: a row of the matrix."""

    id: str
    port: str
    language: str
    repository: str
    is_port: bool
    version: str
    tmux: str
    isolation: str  # empty if it was judged from a transcript
    origin: str = ""  # a harness.model.ports.Origin; absent if it was never installed
    recorded_origin: str = ""  # of a live run that is judged again: the origin that it had
    adapter: str = ""  # its folder, unless it comes with the harness
    baseline: str = ""  # the file of --baseline
    source: str = ""
    commit: str | None = always_written(None)
    dirty: bool = always_written(False)
    libraries: list[Checkout] = []  # those of --with
    toolchain: str = ""
    dependencies: dict[str, str] = always_written({})
    notes: list[str] = always_written([])
    surface: Surface | None = None
    error: str = ""  # why it did not run
    left_out: bool = False  # it was never meant to run, so that is no fault of the run
    chosen_by: Choosing | None = None
    stopped_early: bool = False  # it did not start, or its adapter does not fit it
    no_baseline: bool = False  # --no-baseline
    accept_with: list[str] = []  # it has no baseline, and this command writes one
    untriaged: bool = False  # --advisory: it has no baseline, and its failures do not count


Reach = Literal["judged", "called", "never"]


class Signature(Record, frozen=True):
    """What a tool's own listing says of it, without its prose."""

    required: list[str]
    types: dict[str, list[str]]  # by argument
    defaults: dict[str, Any]
    choices: dict[str, list[Any]]  # of the arguments that have an enum
    fields: list[str] | None = None  # of its result, if it has an outputSchema


class ToolCoverage(Record, frozen=True):
    status: Reach
    arguments: dict[str, Reach]
    signature: Signature | None = None  # a run of release 0.1.0 has none, nor has a docs transcript
    reason: str = ""  # why it was not judged
    reasons: dict[str, str] = {}  # likewise, for each such argument


class Coverage(Record, frozen=True):
    """How much of one subject a run judged."""

    tools: dict[str, ToolCoverage]  # every one that the server lists
    untested: dict[str, list[str]]  # operations that the adapter is silent on, and tools that fit
    lacking: dict[str, str]  # operations that the port lacks, and why
    unverified: list[str]  # operations whose mappings have never been seen to work


class Exploration(Record, frozen=True):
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
    subject: str
    known: Json  # a harness.baseline.layers.Baseline


class ShardPlan(Record, frozen=True):
    """All that `conform merge` needs of a shard, without the ports' folders."""

    index: int
    count: int
    plan: str  # a digest that all the shards of one run share
    cells: dict[str, int]  # each one's place in the whole run
    rows: dict[str, ShardSubject]


class Run(Record, frozen=True):
    format: int
    harness: str
    contracts: str  # their SHA-256
    started: str
    seconds: float
    interrupted: bool
    subjects: list[Subject]
    clauses: dict[str, Json]  # those that the results name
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
    counts: dict[str, int] = {}  # the fields of UnjudgedCalls, and `unjudged`
    coverage: dict[str, Coverage] = always_written({})  # by subject
    exploration: Exploration | None = None
    shard: ShardPlan | None = None
    drafts: list[str] = []  # the drafts of baselines that it wrote, relative to its folder
    machine_paths: dict[str, str] = {}  # private folders, and what reports call each


def key_of(result: Result, finding: Evidence) -> Key:
    return Key(
        clause=result.clause,
        kind=finding.kind,
        operation=finding.operation,
        aspect=finding.aspect,
        case=Case.from_stored(finding.case),
    )


def keys_in(result: Result) -> dict[Key, Evidence | None]:
    """Each thing that is wrong in the result, known or not. An error may have no finding."""
    if result.findings:
        return {key_of(result, finding): finding for finding in result.findings}
    if result.outcome == "error":
        return {Key(result.clause, "unfit", "", "", Case()): None}
    return {}


def is_intermittent(result: Result) -> bool:
    """Whether something new in it did not come back. Of a known result, whether anything."""
    for finding in result.findings:
        if finding.intermittent and (result.outcome == "known" or not finding.known):
            return True
    return result.intermittent


def subject_id(port: str, version: str, tmux: str) -> str:
    return f"{port}@{version}/tmux-{tmux}"


def cell_id(key: CellKey, repeat: int = 1) -> str:
    subject = subject_id(key.port, key.version, key.tmux)
    name = f"{subject}/{key.protocol}/{key.scenario}"
    # Without its own #1, a case that is named `a#2` would be taken for the second repeat of `a`.
    looks_repeated = "#" in name and name.rpartition("#")[2].isdigit()
    return f"{name}#{repeat}" if repeat > 1 or looks_repeated else name


def badge_file(port: str) -> str:
    return re.sub(r"[^\w-]", "_", port) + ".svg"


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    present = set(outcomes)
    return next((outcome for outcome in WORST_FIRST if outcome in present), "unsupported")


def unjudged_calls(items: Iterable[Result | Cell]) -> UnjudgedCalls:
    refusals = limits = choices = 0
    for item in items:
        refusals += item.refusals
        limits += item.limits
        choices += item.choices
    return UnjudgedCalls(refusals, limits, choices)


def unjudged_behind_known(run: Run) -> int:
    """How many clauses were blocked in cells that do not fail the run."""
    failing = {cell.id for cell in run.cells if cell.outcome in ("fail", "error")}
    blocked = [result for result in run.results if result.outcome == "blocked"]
    return sum(result.cell not in failing for result in blocked)


def unexamined_subjects(run: Run) -> list[str]:
    """The ids of the subjects that have no verdict on anything that a scenario is about."""
    # A known failure shows nothing of a server that never spoke.
    spoke = set()
    for result in run.results:
        if result.clause == "mcp.envelope" and result.outcome in EXAMINED:
            spoke.add(result.cell)
    subject_of = {cell.id: cell.subject for cell in run.cells}
    examined = set()
    for result in run.results:
        if dig(run.clauses, result.clause, "passive"):
            continue
        has_verdict = result.outcome in EXAMINED or unjudged_calls([result]).total > 0
        if result.outcome == "pass" or (has_verdict and result.cell in spoke):
            examined.add(subject_of.get(result.cell))
    examined -= subjects_with_no_tool_judged(run)
    meant = [subject.id for subject in run.subjects if not subject.left_out]
    return [name for name in meant if name not in examined]


def subjects_with_no_tool_judged(run: Run) -> set[str]:
    """Those that lacked or refused all that was asked of their tools.

    A run of nothing but the protocol's scenarios asks nothing of them, and can be complete.
    """
    cells = {cell.id: cell for cell in run.cells}
    asked, judged = set(), set()
    for result in run.results:
        cell = cells[result.cell]
        if result.clause.startswith(("mcp.", "apps.", "harness.")):
            continue
        if result.outcome == "unsupported" and not _is_about_the_protocol(cell):
            asked.add(cell.subject)
        if _judges_a_tool(cell, result):
            judged.add(cell.subject)
    coverage = run.coverage  # the earliest runs do not say what they judged
    for name in coverage.keys() & run.whole:
        if not any(tool.status == "judged" for tool in coverage[name].tools.values()):
            asked.add(name)
            judged.discard(name)
    return (asked - judged) & coverage.keys()


def _is_about_the_protocol(cell: Cell) -> bool:
    return cell.scenario.startswith(("protocol/", "apps/"))


def _judges_a_tool(cell: Cell, result: Result) -> bool:
    if result.choices:  # it was held to its own declaration
        return True
    if result.tools is None:
        return False
    if result.clause != "server.answers":
        return True
    # Tools were called. A refusal that had to come is a verdict on one, and so is a failure.
    return cell.outcome in EXAMINED and not _is_about_the_protocol(cell)


def untriaged_cells(run: Run) -> set[str]:
    subjects = {subject.id for subject in run.subjects if subject.untriaged}
    return {cell.id for cell in run.cells if cell.subject in subjects}


def gated_faults(run: Run) -> list[FaultRecord]:
    """Those that --fail-on does not let through."""
    if run.fail_on is None:
        return []
    too_bad = WORST_HARM_FIRST[: WORST_HARM_FIRST.index(run.fail_on) + 1]
    return [fault for fault in run.faults if fault.harm in too_bad]


def exit_status(run: Run) -> int:
    """1 for a definite fault, even in an incomplete run; 3 if a clean result is not whole."""
    outcomes = {result.outcome for result in run.results}
    failing = {result.cell for result in run.results if result.outcome == "fail"}
    if run.interrupted:
        return 3
    if failing - untriaged_cells(run) or run.stale or gated_faults(run):
        return 1
    if "error" in outcomes or any(subject.stopped_early for subject in run.subjects):
        return 3
    if run.shard:  # it may hold only unsupported cells, so the merged run decides
        return 0
    return 3 if not run.cells or unexamined_subjects(run) else 0


def is_generated(cell: CellKey) -> bool:
    """Whether its scenario was made from the operations, worlds and values."""
    return cell.scenario.startswith(("world/", "value/", "thorough/", "explore/"))
