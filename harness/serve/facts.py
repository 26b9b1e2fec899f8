"""The structured results of the tools. A `...Facts` is a whole result, and a `...Row` is a part.

Each is its tool's output schema, so clients rely on its fields. pydantic would send a class's
docstring to every client too, which is why these have comments instead.
"""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field

RunVerdict = Literal["clean", "failed", "incomplete", "no run"]
ComparisonVerdict = Literal["no regression", "regressed", "incomplete"]


class PortRow(BaseModel):
    name: str
    language: str
    version: str
    needs_server: bool = Field(description="It has no package, so run it with `server`.")


# The result of list_ports.
class PortListFacts(BaseModel):
    ports: list[PortRow]
    areas: dict[str, int] = Field(description="How many scenarios each area has.")


class SubjectRow(BaseModel):
    subject: str
    origin: str
    cells: dict[str, int] = Field(description="How many cells have each outcome.")


class FindingRow(BaseModel):
    id: str = Field(description="The fault's name, for explain_finding.")
    outcome: str
    harm: str = Field(description="damages, misleads, refuses or protocol. Empty for an error.")
    owner: str
    port: str
    clause: str
    summary: str
    scenario: str
    cells: int


# The result of run_conformance and show_matrix.
class MatrixFacts(BaseModel):
    run: str | None = Field(default=None, description="Its folder, which also holds index.html.")
    verdict: RunVerdict = "no run"
    rows: list[SubjectRow] = []
    findings: list[FindingRow] = Field(default=[], description="The worst first.")
    findings_left_out: int = 0
    stale_baseline_entries: int = 0
    fixed: list[str] = Field(default=[], description="Known failures that no longer show.")


# The result of explore_port.
class ExplorationFacts(MatrixFacts):
    seed: int = Field(description="The same seed gives the same steps.")
    steps: int


class StepRow(BaseModel):
    call: str
    answer: str


# The result of show_replay.
class ReplayFacts(BaseModel):
    run: str | None = None
    cell: str | None = None
    outcome: str | None = None
    steps: list[StepRow] = []
    steps_left_out: int = 0
    note: str = ""


def _optional(description: str | None = None, empty: Callable[[], Any] = str) -> Any:
    """A field that is left out when it is empty."""
    return Field(default_factory=empty, description=description, exclude_if=lambda each: not each)


# The result of explain_finding.
class ExplanationFacts(BaseModel):
    finding: FindingRow
    asked: list[str] = _optional(empty=list)
    answered: list[str] = _optional(empty=list)
    server_ran: list[str] = _optional("The commands that the server gave tmux.", list)
    server_ran_note: str = _optional("Why there are none, or may have been more.")
    plain_form: str = _optional("The tmux command that does what was asked.")
    tmux_shows: list[str] = _optional("What the call changed.", list)
    expected: str
    actual: str
    stderr: list[str] = _optional(empty=list)
    rule: str
    why: str = _optional("The rule's reason.")
    level: str
    authority: str
    link: str
    reason: str = Field(description="The baseline's, for a known failure.")
    remedy: str = _optional("What to do in plain tmux, if the fault is a known trap.")
    rerun: str
    rerun_note: str = _optional("Given if that command has not shown the finding.")
    bug_report: str = _optional("In Markdown, if it was asked for.")


# The result of preview_adapter and generate_adapter.
class AdapterFacts(BaseModel):
    status: Literal["clean", "partial", "invalid"]
    adapter: str | None
    run: str | None = Field(description="The examples' run, for show_replay and explain_finding.")
    mapped: list[str]
    unmapped: list[str]
    problems: list[str]
    attempts: int
    note: str


# The result of list_scenarios.
class ScenarioListFacts(BaseModel):
    scenarios: dict[str, str] = Field(description="Each one's title, by its id.")
    total: int
    next_offset: int | None = Field(description="For the next page, if there is one.")


class ChangeRow(BaseModel):
    kind: str
    subject: str
    clause: str
    outcomes: str = Field(description="Before and after.")
    summary: str
    scenario: str = Field(description="The first that shows it.")
    checks: int


# The result of compare_runs.
class ComparisonFacts(BaseModel):
    before: str
    after: str
    verdict: ComparisonVerdict
    subjects: list[str]
    checks_compared: int = Field(description="Those with a verdict in both runs.")
    counts: dict[str, int] = Field(description="How many changes there are of each kind.")
    changes: list[ChangeRow] = Field(description="Regressions first, then fixes.")
    changes_left_out: int
    other_contracts: bool = Field(description="If so, a change may be the harness's own.")


class CoverageRow(BaseModel):
    subject: str
    whole_contract: bool = Field(description="If not, other scenarios may judge more.")
    tools_listed: int
    tools_judged: int
    arguments_listed: int
    arguments_judged: int
    not_judged: dict[str, str] = Field(default={}, description="By tool: what was not, and why.")
    not_judged_left_out: int = 0
    lacking: list[str] = Field(default=[], description="Operations that the port does not have.")
    untested: list[str] = Field(default=[], description="Operations that its adapter leaves out.")


# The result of show_coverage.
class CoverageFacts(BaseModel):
    run: str
    subjects: list[CoverageRow]


# The result of preview_pikchr.
class PictureFacts(BaseModel):
    width: int = Field(description="Of the PNG, in pixels.")
    height: int
    overlaps: list[str] = Field(description="Places are pixels from the top left, at scale 1.")


# The result of generate_pikchr.
class GeneratedPictureFacts(PictureFacts):
    source: str = Field(description="Give it as previous_pikchr to have it changed.")
    attempts: int
    note: str
