"""Verdicts, and run.json: the one source of every report. Its schema is in contracts/schemas/."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypedDict, cast

from harness.model.adapter import Surface
from harness.model.keys import Case, Key, StoredCase
from harness.model.ports import Checkout
from harness.model.recording import CellKey, Trace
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


class Evidence(TypedDict):
    """One way in which a clause was broken. Long values are folded; the recording has all."""

    # With its result's clause, these four are its key.
    kind: str
    case: StoredCase
    operation: NotRequired[str]
    aspect: NotRequired[str]

    summary: str  # for a reader. No code may depend on its words
    fault: NotRequired[str]  # the name of the fault that it belongs to
    tool: NotRequired[str]
    trap: NotRequired[str]  # the one that its written scenario is about
    id: NotRequired[str]  # only in a run of release 0.1.0, which knew findings by this

    known: NotRequired[bool]  # the baseline excuses it
    returned: NotRequired[bool]  # the baseline had it as mended
    reason: NotRequired[str]  # that of the baseline's entry, even if the baseline was switched off
    owner: NotRequired[Owner]  # likewise
    link: NotRequired[str]  # likewise

    intermittent: NotRequired[bool]  # it was seen, and the cell's rerun command did not show it
    after_use: NotRequired[bool]  # it was seen only on a server that had served other scenarios

    step: NotRequired[int]  # an index into the recording's steps
    plain: NotRequired[list[str]]  # the call as a tmux command
    trace: NotRequired[Trace]
    compares: NotRequired[str]  # what the next two are
    expected: NotRequired[Any]
    actual: NotRequired[Any]
    request: NotRequired[str]  # raw lines
    reply: NotRequired[str]


class StoredCall(TypedDict):
    """One call that a cell made, whatever came of it."""

    step: int
    operation: str
    tool: str
    case: StoredCase
    refused: NotRequired[bool]  # cleanly, for a value or a limit that allows it
    blocked: NotRequired[bool]  # another fault kept it from being judged
    unsupported: NotRequired[list[str]]  # the clauses that the port gave no way to judge


class ExampleRef(TypedDict):
    cell: str
    clause: str
    finding: int  # an index into the findings of that result


class FaultRecord(TypedDict):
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
    trap: NotRequired[str]
    remedy: NotRequired[str]
    reason: NotRequired[str]  # the baseline's
    link: NotRequired[str]
    returned: NotRequired[bool]


class FaultProgress(TypedDict):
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


class Apart(TypedDict, total=False):
    """How many calls were neither passed nor failed. A count of 0 is left out."""

    refusals: int  # an awkward value was refused, which its scenario allows
    limits: int  # a value was refused that is outside a limit which the port declares
    choices: int  # the adapter declares the other choice of a convention


class Result(CellKey, Apart):
    """The verdict on one clause in one cell."""

    cell: str
    clause: str
    outcome: Outcome
    findings: NotRequired[list[Evidence]]
    reason: NotRequired[str]  # for unsupported, blocked, error and known; or a note on a pass
    link: NotRequired[str]  # the baseline's, for known
    # The tools and arguments whose work it judged. For server.answers, all that were called.
    tools: NotRequired[dict[str, list[str]]]
    calls: NotRequired[list[StoredCall]]  # only for server.answers
    served_before: NotRequired[list[str]]  # its findings with `after_use` show after these
    intermittent: NotRequired[bool]  # as in Evidence, for an error that has no findings
    id: NotRequired[str]  # likewise
    rerun_untried: NotRequired[bool]  # it was seen on a used server, and not played again


class Cell(CellKey, Apart):
    id: str
    subject: str  # the id of its Subject
    title: str
    outcome: Outcome
    gaps: int  # clauses that are unsupported
    rerun: list[str]  # the command that runs this cell alone, as words
    rerun_by: NotRequired[str]  # which command that is, if it is not `run`
    after: NotRequired[list[str]]  # what that command gives as --after
    scenario_file: NotRequired[str]  # what it gives as --scenario, if that is not the id
    intermittent: NotRequired[bool]  # something new went wrong in it, and did not come back
    own_scenario: NotRequired[bool]  # from a file of the user's, and no part of the contract
    in_part: NotRequired[bool]  # from a transcript, which holds too little for many checks
    seconds: NotRequired[float]
    recording: NotRequired[str]  # relative to the run's folder
    stderr: NotRequired[str]  # its end, where something went wrong


class Choosing(TypedDict):
    """How a command line chose a subject."""

    target: str  # PORT[@VERSION]
    tmux: str
    source: NotRequired[str]  # --from
    libraries: NotRequired[list[str]]  # --with
    server: NotRequired[str]
    mounts: NotRequired[list[str]]


class Subject(TypedDict):
    """A port at one version on one tmux: a row of the matrix."""

    id: str
    port: str
    language: str
    repository: str
    is_port: bool
    version: str
    tmux: str
    isolation: str  # empty if it was judged from a transcript
    origin: NotRequired[str]  # a harness.model.ports.Origin; absent if it was never installed
    recorded_origin: NotRequired[str]  # of a live run that is judged again: the origin that it had
    adapter: NotRequired[str]  # its folder, unless it comes with the harness
    baseline: NotRequired[str]  # the file of --baseline
    source: NotRequired[str]
    commit: NotRequired[str | None]
    dirty: NotRequired[bool]
    libraries: NotRequired[list[Checkout]]  # those of --with
    toolchain: NotRequired[str]
    dependencies: NotRequired[dict[str, str]]
    notes: NotRequired[list[str]]
    surface: NotRequired[Surface]
    error: NotRequired[str]  # why it did not run
    left_out: NotRequired[bool]  # it was never meant to run, so that is no fault of the run
    chosen_by: NotRequired[Choosing]
    stopped_early: NotRequired[bool]  # it did not start, or its adapter does not fit it
    no_baseline: NotRequired[bool]  # --no-baseline
    accept_with: NotRequired[list[str]]  # it has no baseline, and this command writes one
    untriaged: NotRequired[bool]  # --advisory: it has no baseline, and its failures do not count


Reach = Literal["judged", "called", "never"]


class Signature(TypedDict):
    """What a tool's own listing says of it, without its prose."""

    required: list[str]
    types: dict[str, list[str]]  # by argument
    defaults: dict[str, Any]
    choices: dict[str, list[Any]]  # of the arguments that have an enum
    fields: NotRequired[list[str]]  # of its result, if it has an outputSchema


class ToolCoverage(TypedDict):
    status: Reach
    signature: NotRequired[Signature]  # a run of release 0.1.0 has none, nor has a docs transcript
    arguments: dict[str, Reach]
    reason: NotRequired[str]  # why it was not judged
    reasons: NotRequired[dict[str, str]]  # likewise, for each such argument


class Coverage(TypedDict):
    """How much of one subject a run judged."""

    tools: dict[str, ToolCoverage]  # every one that the server lists
    untested: dict[str, list[str]]  # operations that the adapter is silent on, and tools that fit
    lacking: dict[str, str]  # operations that the port lacks, and why
    unverified: list[str]  # operations whose mappings have never been seen to work


class Exploration(TypedDict):
    seed: int
    steps: int
    operations: dict[str, int]  # how often each one that the adapter maps was called
    worlds: dict[str, int]  # how many calls met each


class Stale(TypedDict):
    """An entry of a baseline, of which some or all no longer fails."""

    port: str
    file: str
    fault: str
    scenarios: list[str]
    scenario: str  # the first of them
    clause: str
    failure: str  # the entry's reason
    why: str


class ShardSubject(TypedDict):
    subject: str
    known: Json  # a harness.baseline.layers.Baseline


class ShardPlan(TypedDict):
    """All that `conform merge` needs of a shard, without the ports' folders."""

    index: int
    count: int
    plan: str  # a digest that all the shards of one run share
    cells: dict[str, int]  # each one's place in the whole run
    rows: dict[str, ShardSubject]


class Run(TypedDict):
    format: int
    harness: str
    harness_from: NotRequired[str]  # its repository on GitHub, as OWNER/NAME
    contracts: str  # their SHA-256
    started: str
    seconds: float
    interrupted: bool
    subjects: list[Subject]
    clauses: dict[str, Json]  # those that the results name
    cells: list[Cell]
    results: list[Result]
    stale: list[Stale]
    fixed: NotRequired[list[Stale]]  # a release's known failures that this subject does not have
    faults: list[FaultRecord]  # new before known, and then the worst first
    progress: NotRequired[list[FaultProgress]]
    fail_on: NotRequired[Harm]  # any fault this bad or worse fails the run, known or not
    flaky: list[str]  # cells whose verdicts differed between repeats
    whole: NotRequired[list[str]]  # subjects that were given every cell of the contract
    counts: NotRequired[dict[str, int]]  # the keys of Apart, and `unjudged`
    coverage: NotRequired[dict[str, Coverage]]  # by subject
    exploration: NotRequired[Exploration]
    shard: NotRequired[ShardPlan]
    drafts: NotRequired[list[str]]  # the drafts of baselines that it wrote, relative to its folder
    machine_paths: NotRequired[dict[str, str]]  # private folders, and what reports call each


def key_of(result: Result, finding: Evidence) -> Key:
    return Key(
        clause=result["clause"],
        kind=finding["kind"],
        operation=finding.get("operation", ""),
        aspect=finding.get("aspect", ""),
        case=Case.from_stored(finding["case"]),
    )


def keys_in(result: Result) -> dict[Key, Evidence | None]:
    """Each thing that is wrong in the result, known or not. An error may have no finding."""
    if "findings" in result:
        return {key_of(result, finding): finding for finding in result["findings"]}
    if result["outcome"] == "error":
        return {Key(result["clause"], "unfit", "", "", Case()): None}
    return {}


def is_intermittent(result: Result) -> bool:
    """Whether something new in it did not come back. Of a known result, whether anything."""
    for finding in result.get("findings", []):
        if finding.get("intermittent") and (result["outcome"] == "known" or "known" not in finding):
            return True
    return result.get("intermittent", False)


def subject_id(port: str, version: str, tmux: str) -> str:
    return f"{port}@{version}/tmux-{tmux}"


def cell_id(key: CellKey, repeat: int = 1) -> str:
    subject = subject_id(key["port"], key["version"], key["tmux"])
    name = f"{subject}/{key['protocol']}/{key['scenario']}"
    # Without its own #1, a case that is named `a#2` would be taken for the second repeat of `a`.
    looks_repeated = "#" in name and name.rpartition("#")[2].isdigit()
    return f"{name}#{repeat}" if repeat > 1 or looks_repeated else name


def badge_file(port: str) -> str:
    return re.sub(r"[^\w-]", "_", port) + ".svg"


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    present = set(outcomes)
    return next((outcome for outcome in WORST_FIRST if outcome in present), "unsupported")


def counts_apart(items: Iterable[Apart]) -> Apart:
    counts: Counter[str] = Counter()
    for item in items:
        for key in Apart.__annotations__:
            counts[key] += cast(Json, item).get(key, 0)
    return cast(Apart, dict(+counts))


def unjudged_behind_known(run: Run) -> int:
    """How many clauses were blocked in cells that do not fail the run."""
    failing = {cell["id"] for cell in run["cells"] if cell["outcome"] in ("fail", "error")}
    blocked = [result for result in run["results"] if result["outcome"] == "blocked"]
    return sum(result["cell"] not in failing for result in blocked)


def unexamined_subjects(run: Run) -> list[str]:
    """The ids of the subjects that have no verdict on anything that a scenario is about."""
    # A known failure shows nothing of a server that never spoke.
    spoke = set()
    for result in run["results"]:
        if result["clause"] == "mcp.envelope" and result["outcome"] in EXAMINED:
            spoke.add(result["cell"])
    subject_of = {cell["id"]: cell["subject"] for cell in run["cells"]}
    examined = set()
    for result in run["results"]:
        if dig(run["clauses"], result["clause"], "passive"):
            continue
        has_verdict = result["outcome"] in EXAMINED or counts_apart([result])
        if result["outcome"] == "pass" or (has_verdict and result["cell"] in spoke):
            examined.add(subject_of.get(result["cell"]))
    examined -= subjects_with_no_tool_judged(run)
    meant = [subject["id"] for subject in run["subjects"] if not subject.get("left_out")]
    return [name for name in meant if name not in examined]


def subjects_with_no_tool_judged(run: Run) -> set[str]:
    """Those that lacked or refused all that was asked of their tools.

    A run of nothing but the protocol's scenarios asks nothing of them, and can be complete.
    """
    cells = {cell["id"]: cell for cell in run["cells"]}
    asked, judged = set(), set()
    for result in run["results"]:
        cell = cells[result["cell"]]
        if result["clause"].startswith(("mcp.", "apps.", "harness.")):
            continue
        if result["outcome"] == "unsupported" and not _is_about_the_protocol(cell):
            asked.add(cell["subject"])
        if _judges_a_tool(cell, result):
            judged.add(cell["subject"])
    coverage = run.get("coverage", {})  # the earliest runs do not say what they judged
    for name in coverage.keys() & run.get("whole", []):
        if not any(tool["status"] == "judged" for tool in coverage[name]["tools"].values()):
            asked.add(name)
            judged.discard(name)
    return (asked - judged) & coverage.keys()


def _is_about_the_protocol(cell: Cell) -> bool:
    return cell.get("scenario", "").startswith(("protocol/", "apps/"))


def _judges_a_tool(cell: Cell, result: Result) -> bool:
    if "choices" in result:  # it was held to its own declaration
        return True
    if "tools" not in result:
        return False
    if result["clause"] != "server.answers":
        return True
    # Tools were called. A refusal that had to come is a verdict on one, and so is a failure.
    return cell["outcome"] in EXAMINED and not _is_about_the_protocol(cell)


def untriaged_cells(run: Run) -> set[str]:
    subjects = {subject["id"] for subject in run["subjects"] if subject.get("untriaged")}
    return {cell["id"] for cell in run["cells"] if cell["subject"] in subjects}


def gated_faults(run: Run) -> list[FaultRecord]:
    """Those that --fail-on does not let through."""
    if "fail_on" not in run:
        return []
    too_bad = WORST_HARM_FIRST[: WORST_HARM_FIRST.index(run["fail_on"]) + 1]
    return [fault for fault in run["faults"] if fault["harm"] in too_bad]


def exit_status(run: Run) -> int:
    """1 for a definite fault, even in an incomplete run; 3 if a clean result is not whole."""
    outcomes = {result["outcome"] for result in run["results"]}
    failing = {result["cell"] for result in run["results"] if result["outcome"] == "fail"}
    if run["interrupted"]:
        return 3
    if failing - untriaged_cells(run) or run["stale"] or gated_faults(run):
        return 1
    if "error" in outcomes or any(subject.get("stopped_early") for subject in run["subjects"]):
        return 3
    if "shard" in run:  # it may hold only unsupported cells, so the merged run decides
        return 0
    return 3 if not run["cells"] or unexamined_subjects(run) else 0


def is_generated(cell: CellKey) -> bool:
    """Whether its scenario was made from the operations, worlds and values."""
    return cell["scenario"].startswith(("world/", "value/", "thorough/", "explore/"))
