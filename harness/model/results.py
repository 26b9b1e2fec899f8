"""Verdicts, and run.json: the one source of every report. Its schema is in contracts/schemas/."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypedDict, cast

from harness.model.adapter import Surface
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


class FormerName(TypedDict):
    """What a release called the same fault, as its baseline entries still do."""

    clause: str
    summary: str


class Evidence(TypedDict):
    """One way in which a clause was broken. Long values are folded; the recording has all."""

    summary: str  # one line with nothing volatile in it
    fingerprint: NotRequired[str]  # of all that went wrong: baselines match it
    former: NotRequired[list[FormerName]]
    operation: NotRequired[str]
    known: NotRequired[bool]  # the baseline lists it, though not all the findings beside it
    reason: NotRequired[str]  # that of the baseline's entry, even if the baseline was switched off
    link: NotRequired[str]  # likewise
    intermittent: NotRequired[bool]  # it was seen, and the cell's rerun command did not show it
    shows_alone: NotRequired[bool]  # unlike others of its result, it needs no `served_before`
    plain: NotRequired[list[str]]  # the call as a tmux command
    trace: NotRequired[Trace]
    step: NotRequired[int]  # an index into the recording's steps
    expected: NotRequired[Any]
    actual: NotRequired[Any]
    request: NotRequired[str]  # raw lines
    reply: NotRequired[str]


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
    served_before: NotRequired[list[str]]  # it fails only on a server that has served these
    intermittent: NotRequired[bool]  # as in Evidence, for an error that has no findings
    rerun_untried: NotRequired[bool]  # it was seen on a used server, and not played again


class Cell(CellKey, Apart):
    id: str
    subject: str  # the id of its Subject
    title: str
    outcome: Outcome
    gaps: int  # clauses that are unsupported
    rerun: list[str]  # the command that runs this cell alone, as words
    intermittent: NotRequired[bool]  # something new went wrong in it, and did not come back
    own_scenario: NotRequired[bool]  # from a file of the user's, and no part of the contract
    in_part: NotRequired[bool]  # from a transcript, which holds too little for many checks
    seconds: NotRequired[float]
    recording: NotRequired[str]  # relative to the run's folder
    stderr: NotRequired[str]  # its end, where something went wrong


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
    untriaged: NotRequired[bool]  # --advisory: it has no baseline, and its failures do not count


Reach = Literal["judged", "called", "never"]


class ToolCoverage(TypedDict):
    status: Reach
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
    port: str
    file: str
    scenario: str
    clause: str
    failure: str
    why: str
    fingerprint: NotRequired[str | list[str]]


class KnownFailure(TypedDict):
    """An entry of a known.toml. docs/baselines.md says what each key means."""

    scenario: str
    clause: str
    failure: str | list[str]
    reason: str
    fingerprint: NotRequired[str | list[str]]
    link: NotRequired[str]
    versions: NotRequired[str]
    tmux: NotRequired[list[str]]
    revisions: NotRequired[list[str]]
    intermittent: NotRequired[bool]
    shows_in: NotRequired[list[str]]  # for a pattern: the scenarios in which it was seen


class ShardSubject(TypedDict):
    subject: str
    baseline: str  # its path
    entries: list[KnownFailure]
    applying: list[KnownFailure]  # those of them that are for this release
    inherited: NotRequired[Json]  # the release's own `file`, and its `entries` that apply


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
    flaky: list[str]  # cells whose verdicts differed between repeats
    whole: NotRequired[list[str]]  # subjects that were given every cell of the contract
    counts: NotRequired[dict[str, int]]  # the keys of Apart, and `unjudged`
    coverage: NotRequired[dict[str, Coverage]]  # by subject
    exploration: NotRequired[Exploration]
    shard: NotRequired[ShardPlan]
    drafts: NotRequired[list[str]]  # the drafts of baselines that it wrote, relative to its folder
    machine_paths: NotRequired[dict[str, str]]  # private folders, and what reports call each


Identity = tuple[str, ...]


def identity_of(result: Result, finding: Evidence | None) -> Identity:
    """The same in two plays of a cell only if the same thing went wrong in both."""
    if finding is None:
        return result["clause"], result.get("reason", "")
    return result["clause"], finding.get("fingerprint", finding["summary"])


def identities_in(result: Result) -> dict[Identity, Evidence | None]:
    """Each thing that is wrong in the result, known or not. An error may have no finding."""
    if "findings" in result:
        return {identity_of(result, finding): finding for finding in result["findings"]}
    if result["outcome"] == "error":
        return {identity_of(result, None): None}
    return {}


def unexcused(results: Iterable[Result]) -> set[Identity]:
    """The errors, and the findings that no baseline lists."""
    found = set()
    for result in results:
        for identity, finding in identities_in(result).items():
            if result["outcome"] != "known" and not (finding and finding.get("known")):
                found.add(identity)
    return found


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


def exit_status(run: Run) -> int:
    """1 for a definite fault, even in an incomplete run; 3 if a clean result is not whole."""
    outcomes = {result["outcome"] for result in run["results"]}
    failing = {result["cell"] for result in run["results"] if result["outcome"] == "fail"}
    if run["interrupted"]:
        return 3
    if failing - untriaged_cells(run) or run["stale"]:
        return 1
    if "error" in outcomes:
        return 3
    if "shard" in run:  # it may hold only unsupported cells, so the merged run decides
        return 0
    return 3 if not run["cells"] or unexamined_subjects(run) else 0


def is_generated(cell: CellKey) -> bool:
    """Whether its scenario was made from the operations, worlds and values."""
    return cell["scenario"].startswith(("world/", "value/", "thorough/", "explore/"))
