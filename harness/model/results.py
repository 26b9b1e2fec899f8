"""Verdicts: the findings, the result of each clause, and the cells that hold them."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import UNSET

from harness.model.keys import Case, Key, StoredCase
from harness.model.recording import CellKey, Trace
from harness.model.stored import Record

Outcome = Literal["pass", "fail", "warn", "known", "unsupported", "blocked", "error"]
WORST_FIRST: tuple[Outcome, ...] = (
    "fail",
    "error",
    "warn",
    "known",
    "blocked",
    "pass",
    "unsupported",
)
# The outcomes which show that a clause was judged.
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
    # These three come from the baseline's entry, even if the baseline was switched off.
    reason: str = ""
    owner: Owner | None = None
    link: str = ""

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
    # By tool, enough of the calls that it judged to show which arguments differed among them.
    sent: dict[str, list[dict[str, str]]] = {}
    calls: list[StoredCall] | None = None  # only for server.answers
    served_before: list[str] = []  # its findings with `after_use` show after these
    # These two are as in Evidence, for an error that has no findings.
    intermittent: bool = False
    id: str = ""
    rerun_untried: bool = False  # it was seen on a used server, and not played again

    # How many calls were neither passed nor failed:
    refusals: int = 0  # an awkward value was refused, which its scenario allows
    limits: int = 0  # a value was refused that is outside a limit which the port declares
    choices: int = 0  # the adapter declares the other choice of a convention


class Cell(CellKey, frozen=True):
    """One scenario, played on one subject in one revision of MCP. Its results name it by its id."""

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
    """Whether a finding did not come back when the cell was played again.

    In a result that also has new findings, the known ones do not count.
    """
    for finding in result.findings:
        if finding.intermittent and (result.outcome == "known" or not finding.known):
            return True
    return result.intermittent


def subject_id(port: str, version: str, tmux: str) -> str:
    return f"{port}@{version}/tmux-{tmux}"


def cell_id(key: CellKey, repeat: int = 1) -> str:
    """Such as py@0.1.0/tmux-3.6a/2025-11-25/effect/keys, with #2 for the second repeat."""
    subject = subject_id(key.port, key.version, key.tmux)
    name = f"{subject}/{key.protocol}/{key.scenario}"
    # Without its own #1, a case that is named `a#2` would be taken for the second repeat of `a`.
    looks_repeated = "#" in name and name.rpartition("#")[2].isdigit()
    if repeat > 1 or looks_repeated:
        return f"{name}#{repeat}"
    return name


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    present = set(outcomes)
    for outcome in WORST_FIRST:
        if outcome in present:
            return outcome
    return "unsupported"


def unjudged_calls(items: Iterable[Result | Cell]) -> UnjudgedCalls:
    """The sums over these results or cells."""
    refusals = 0
    limits = 0
    choices = 0
    for item in items:
        refusals += item.refusals
        limits += item.limits
        choices += item.choices
    return UnjudgedCalls(refusals, limits, choices)


def is_generated(cell: CellKey) -> bool:
    """Whether its scenario was made from the operations, worlds and values."""
    return cell.scenario.startswith(("world/", "value/", "thorough/", "explore/"))
