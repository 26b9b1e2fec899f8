"""What changed between two runs, check by check. A check is one clause in one cell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from harness.findings.sightings import attempts_in
from harness.model.keys import Case, Key
from harness.model.results import EXAMINED, Outcome, Result, key_of, worst
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.adapter_changes import AdapterChanges, Side, adapter_changes
from harness.report.outcomes import BROKEN
from harness.report.phrases import join_present

Kind = Literal["regression", "fix", "no verdict", "changed", "new", "removed"]
KINDS: tuple[Kind, ...] = ("regression", "fix", "no verdict", "changed", "new", "removed")

# Subjects are paired by the first set of fields that fits exactly one on each side.
_FIELDS_TO_PAIR_BY = [("id",), ("port", "tmux"), ("port", "version"), ("port",)]
_FIELDS_TO_PAIR_PORTS_BY = [("tmux",), ()]


class SubjectPair(NamedTuple):
    """A subject of the older run and its match in the newer. One that has no match has None."""

    old: Subject | None
    new: Subject | None


@dataclass
class CheckChange:
    """The checks of one pair of subjects that changed in the same way."""

    kind: Kind
    subject: str
    clause: str  # empty for checks that came or went with nothing wrong
    outcomes: str  # such as "pass → fail"
    summary: str
    scenarios: list[str] = field(default_factory=list)
    checks: int = 0


@dataclass
class RunDiff:
    """All that differs between two runs. `compare` makes one, and diff_text.py shows it."""

    pairs: list[SubjectPair]
    other_contracts: bool  # the runs were judged by different contracts
    changes: list[CheckChange] = field(default_factory=list)
    compared: int = 0  # checks that have a verdict in both runs
    not_the_ports: int = 0  # checks that changed only with our adapter or baseline

    def of(self, kind: Kind) -> list[CheckChange]:
        return [change for change in self.changes if change.kind == kind]

    @property
    def exit_status(self) -> int:
        if self.of("regression"):
            return 1
        if self.of("no verdict") or not self.compared:
            return 3
        return 0


@dataclass(frozen=True)
class ClauseVerdict:
    """The verdict on one clause in one cell: the worst of the cell's repeats."""

    outcome: Outcome
    findings: dict[Key, str]  # each one's fault and summary, by its key
    reason: str
    refusals: int = 0  # how many awkward values the port turned down, as it may
    choices: int = 0  # how many calls followed a choice that the adapter declares


class _CellName(NamedTuple):
    """What a cell has in common with its match in the other run."""

    scenario: str
    protocol: str


@dataclass
class _CellVerdicts:
    """One run's side of a cell. It is empty if that run lacks the cell."""

    by_clause: dict[str, ClauseVerdict] = field(default_factory=dict)
    # Each call's operation and case. A run of release 0.1.0 does not list its calls.
    calls: set[tuple[str, Case]] | None = None
    refused: set[tuple[str, Case]] = field(default_factory=set)  # those that it may refuse, and did

    @property
    def outcomes(self) -> set[Outcome]:
        return {verdict.outcome for verdict in self.by_clause.values()}

    @property
    def was_finished(self) -> bool:
        """Whether every step of the cell was played and judged."""
        return bool(self.by_clause) and self.outcomes <= EXAMINED


def compare(old: Run, new: Run, as_one_port: bool = False) -> RunDiff:
    """Compare two runs. `as_one_port` pairs subjects whatever their ports are called."""
    pairs = _pair_subjects(old.subjects, new.subjects, as_one_port)
    diff = RunDiff(pairs, other_contracts=old.contracts != new.contracts)
    in_one_contract: set[str] = set()
    if diff.other_contracts:
        in_one_contract = old.clauses.keys() ^ new.clauses.keys()

    changes: dict[tuple[str, ...], CheckChange] = {}
    for pair in pairs:
        name = pair_name(*pair)
        old_cells, new_cells = _cells_of(old, pair.old), _cells_of(new, pair.new)
        old_side, new_side = _side_of(old, pair.old), _side_of(new, pair.new)
        for cell in old_cells | new_cells:
            ours = AdapterChanges()
            if old_side and new_side:
                ours = adapter_changes(cell.scenario, old_side, new_side)
            old_cell = old_cells.get(cell, _CellVerdicts())
            new_cell = new_cells.get(cell, _CellVerdicts())
            for clause in old_cell.by_clause | new_cell.by_clause:
                check = _CheckPair(clause, old_cell, new_cell, clause in in_one_contract)
                if check.has_two_verdicts:
                    diff.compared += 1
                if check.kind_of_change() is None:
                    continue
                check.drop_findings_due_to(ours)
                kind = check.kind_of_change()
                if kind is None or check.is_due_to_adapter_or_baseline(ours):
                    diff.not_the_ports += 1
                else:
                    _count_in(changes, check.as_change(kind, name), cell.scenario)
    diff.changes = list(changes.values())
    return diff


def _count_in(
    changes: dict[tuple[str, ...], CheckChange], change: CheckChange, scenario: str
) -> None:
    """Count one check under the earlier change that reads the same, or else as a new change."""
    key = (change.kind, change.subject, change.clause, change.outcomes, change.summary)
    change = changes.setdefault(key, change)
    change.checks += 1
    if scenario not in change.scenarios:
        change.scenarios.append(scenario)


def pair_name(old: Subject | None, new: Subject | None) -> str:
    """Such as `py 0.1 → 0.2, tmux 3.6a`. What the two have in common is said once."""
    subjects = [subject for subject in (old, new) if subject]
    port = _from_and_to(subject.port for subject in subjects)
    version = _from_and_to(subject.version for subject in subjects)
    tmux = _from_and_to(subject.tmux for subject in subjects)
    return f"{port} {version}, tmux {tmux}"


def _from_and_to(values: Iterable[str]) -> str:
    return " → ".join(dict.fromkeys(values))


def _pair_subjects(
    olds: list[Subject], news: list[Subject], as_one_port: bool
) -> list[SubjectPair]:
    olds, news = list(olds), list(news)
    attempts: list[tuple[str, ...]] = list(_FIELDS_TO_PAIR_BY)
    if as_one_port:
        attempts += _FIELDS_TO_PAIR_PORTS_BY
    pairs = []
    for fields in attempts:
        new_groups = _grouped_by(news, fields)
        for values, old_group in _grouped_by(olds, fields).items():
            new_group = new_groups.get(values, [])
            if len(old_group) == len(new_group) == 1:  # anything else would be a guess
                pairs.append(SubjectPair(old_group[0], new_group[0]))
                olds.remove(old_group[0])
                news.remove(new_group[0])
    pairs += [SubjectPair(subject, None) for subject in olds]
    pairs += [SubjectPair(None, subject) for subject in news]
    return pairs


def _grouped_by(subjects: list[Subject], fields: tuple[str, ...]) -> dict[object, list[Subject]]:
    groups: dict[object, list[Subject]] = defaultdict(list)
    for subject in subjects:
        groups[tuple(getattr(subject, name) for name in fields)].append(subject)
    return groups


def _cells_of(run: Run, subject: Subject | None) -> dict[_CellName, _CellVerdicts]:
    if subject is None:
        return {}
    cell_ids = {cell.id for cell in run.cells if cell.subject == subject.id}
    cells: dict[_CellName, _CellVerdicts] = defaultdict(_CellVerdicts)
    for result in run.results:
        if result.cell not in cell_ids:
            continue
        cell = cells[_CellName(result.scenario, result.protocol)]
        earlier = cell.by_clause.get(result.clause)
        if earlier is None or worst([earlier.outcome, result.outcome]) != earlier.outcome:
            cell.by_clause[result.clause] = _verdict_of(result)
        if result.calls is not None:
            attempts = attempts_in([result])
            cell.calls = {(each.operation, each.case) for each in attempts}
            cell.refused = {(each.operation, each.case) for each in attempts if each.was_refused}
    return cells


def _verdict_of(result: Result) -> ClauseVerdict:
    findings: dict[Key, str] = {}
    for finding in result.findings:
        words = join_present(": ", finding.fault, finding.summary)
        findings.setdefault(key_of(result, finding), words)
    return ClauseVerdict(result.outcome, findings, result.reason, result.refusals, result.choices)


def _side_of(run: Run, subject: Subject | None) -> Side | None:
    if subject is None or subject.surface is None:
        return None
    coverage = run.coverage.get(subject.id)
    return Side(subject.surface, coverage.tools if coverage else {})


class _CheckPair:
    """One clause in one cell, in both runs. At least one of the runs has a result for it."""

    def __init__(
        self, clause: str, old_cell: _CellVerdicts, new_cell: _CellVerdicts, in_one_contract: bool
    ) -> None:
        self._clause = clause
        self._old_cell = old_cell
        self._new_cell = new_cell
        self._in_one_contract = in_one_contract  # the other run's contract lacks the clause
        self._old = old_cell.by_clause.get(clause)
        self._new = new_cell.by_clause.get(clause)
        self._has_dropped_findings = False

    @property
    def has_two_verdicts(self) -> bool:
        if self._old is None or self._new is None:
            return False
        return self._old.outcome in EXAMINED and self._new.outcome in EXAMINED

    def kind_of_change(self) -> Kind | None:
        """None if nothing changed."""
        if self._old and self._new:
            return _kind_of_change(self._old, self._new)
        if self._new:
            return self._kind_of_appearance(self._new)
        assert self._old
        return self._kind_of_disappearance(self._old)

    def _kind_of_appearance(self, new: ClauseVerdict) -> Kind:
        if new.outcome == "error":
            return "no verdict"
        # A cell that only the newer run has cannot have lost its verdict.
        if new.outcome == "blocked" and self._old_cell.by_clause:
            return "no verdict"
        # Many clauses examine only what goes wrong, so silence in a finished cell means they held.
        held_before = self._old_cell.was_finished and not self._in_one_contract
        if new.outcome in BROKEN and held_before:
            return "regression"
        return "new"

    def _kind_of_disappearance(self, old: ClauseVerdict) -> Kind:
        if old.outcome in BROKEN:
            holds_now = self._new_cell.was_finished and not self._in_one_contract
            if holds_now and not self._breaks_another_clause_instead():
                return "fix"
        elif old.outcome == "pass" and self._new_cell.outcomes == {"unsupported"}:
            return "regression"  # the port has lost the operation
        return "removed"

    def _breaks_another_clause_instead(self) -> bool:
        for clause, verdict in self._new_cell.by_clause.items():
            if verdict.outcome in BROKEN and clause not in self._old_cell.by_clause:
                return True
        return False

    def drop_findings_due_to(self, ours: AdapterChanges) -> None:
        """Forget each finding that the other run lacks only because its adapter is different."""
        old_keys, new_keys = _keys_of(self._old), _keys_of(self._new)
        in_old = {key for key in old_keys - new_keys if _could_not_find(key, self._new_cell, ours)}
        in_new = {key for key in new_keys - old_keys if _could_not_find(key, self._old_cell, ours)}
        if "error" in self._outcomes() or not (in_old or in_new):
            return
        self._old = _without(self._old, in_old)
        self._new = _without(self._new, in_new)
        self._has_dropped_findings = True

    def is_due_to_adapter_or_baseline(self, ours: AdapterChanges) -> bool:
        """Whether our own files explain the change, so that it says nothing of the port."""
        if "error" in self._outcomes():
            return False
        old_keys, new_keys = _keys_of(self._old), _keys_of(self._new)
        if old_keys != new_keys:
            return False
        if self._has_dropped_findings:
            return True
        if old_keys:
            return "known" in self._outcomes()  # only one baseline lists these findings
        verdicts = [verdict for verdict in (self._old, self._new) if verdict]
        if ours.excuses_more and any(verdict.choices for verdict in verdicts):
            return True
        return ours.explains_check(self._clause) and not self._port_refuses_other_calls()

    def _outcomes(self) -> set[Outcome]:
        return {verdict.outcome for verdict in (self._old, self._new) if verdict}

    def _port_refuses_other_calls(self) -> bool:
        """Whether only one release turned down a call of this check that both were given."""
        if not any(verdict.refusals for verdict in (self._old, self._new) if verdict):
            return False
        made_by_both = (self._old_cell.calls or set()) & (self._new_cell.calls or set())
        return bool(made_by_both & (self._old_cell.refused ^ self._new_cell.refused))

    def as_change(self, kind: Kind, subject: str) -> CheckChange:
        if self._new and self._new.outcome != "pass":
            summary = _summary_of(self._new, told_before=_keys_of(self._old))
        elif self._old and self._old.outcome != "pass":
            summary = _summary_of(self._old, told_before=set())
        else:
            return CheckChange(kind, subject, clause="", outcomes="", summary="")
        absent = "not examined" if kind in ("regression", "fix") else ""
        old_outcome = self._old.outcome if self._old else absent
        new_outcome = self._new.outcome if self._new else absent
        outcomes = join_present(" → ", old_outcome, new_outcome)
        return CheckChange(kind, subject, self._clause, outcomes, summary)


def _keys_of(verdict: ClauseVerdict | None) -> set[Key]:
    return set(verdict.findings) if verdict else set()


def _could_not_find(key: Key, cell: _CellVerdicts, ours: AdapterChanges) -> bool:
    """Whether this cell's adapter had no way to make the finding's call, or to judge it so."""
    if ours.explains_finding(key):
        return True
    verdict = cell.by_clause.get(key.clause)
    if ours.excuses_more and verdict and verdict.choices:
        return True
    if cell.calls and (key.operation, key.case) in cell.calls:
        return False
    # A generated scenario has only the calls that the adapter can make.
    return ours.plays_other_steps or (bool(cell.calls) and key.case.is_generated)


def _without(verdict: ClauseVerdict | None, keys: set[Key]) -> ClauseVerdict | None:
    """The verdict as it would be without these findings."""
    if verdict is None or not keys:
        return verdict
    findings = {key: words for key, words in verdict.findings.items() if key not in keys}
    if findings:
        return replace(verdict, findings=findings)
    return ClauseVerdict("pass", findings={}, reason="")


def _kind_of_change(old: ClauseVerdict, new: ClauseVerdict) -> Kind | None:
    if old.outcome in BROKEN and new.outcome in BROKEN:
        return _kind_of_change_while_broken(old, new)
    if new.outcome == "error":
        return "no verdict"
    if old.outcome == new.outcome:
        return None
    if new.outcome == "blocked":
        return "no verdict"
    if old.outcome == "pass":
        return "regression"
    if old.outcome in BROKEN and new.outcome == "pass":
        return "fix"
    return "changed"


def _kind_of_change_while_broken(old: ClauseVerdict, new: ClauseVerdict) -> Kind | None:
    old_keys, new_keys = _keys_of(old), _keys_of(new)
    if not all(key.kind for key in old_keys | new_keys):
        old_keys = new_keys  # a run of release 0.1.0 has no keys to compare
    has_only_grown = new_keys > old_keys
    left_the_baseline = old.outcome == "known" and new.outcome != "known"
    if has_only_grown or (left_the_baseline and new_keys - old_keys):
        return "regression"
    if old.outcome == new.outcome and old_keys == new_keys:
        return None
    return "changed"


def _summary_of(verdict: ClauseVerdict, told_before: set[Key]) -> str:
    """The words of a finding that is new; or else of any finding; or else the reason."""
    for key, words in verdict.findings.items():
        if key not in told_before:
            return words
    if verdict.findings:
        return next(iter(verdict.findings.values()))
    return verdict.reason
