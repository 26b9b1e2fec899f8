"""What changed between two runs, check by check."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness.contract.scenarios import bundled_scenario
from harness.findings.sightings import attempts_in
from harness.model.keys import Case, Key
from harness.model.results import EXAMINED, Outcome, Result, key_of, worst
from harness.model.run import Run
from harness.model.scenario import operation_of
from harness.model.subject import Subject
from harness.report.gaps import mapping_of
from harness.report.summary import BROKEN

Kind = Literal["regression", "fix", "no verdict", "changed", "new", "removed"]
KINDS: tuple[Kind, ...] = ("regression", "fix", "no verdict", "changed", "new", "removed")
# Subjects are paired by the first of these that fits exactly one on each side.
_LIKENESSES: tuple[Callable[[Subject], object], ...] = (
    lambda each: each.id,
    lambda each: (each.port, each.tmux),
    lambda each: (each.port, each.version),
    lambda each: each.port,
)


class ClauseVerdict(NamedTuple):
    """On one clause in one cell, over its repeats."""

    outcome: Outcome
    findings: dict[Key, str]  # what is broken: each one's fault and summary, by its key
    reason: str


Verdicts = dict[str, ClauseVerdict]  # by clause
Calls = set[tuple[str, Case]]  # each an operation and its case
Place = tuple[str, str]  # a scenario and a revision


@dataclass
class CheckChange:
    """Checks of one pair of subjects that changed in the same way."""

    kind: Kind
    subject: str
    clause: str  # empty for checks that came or went with nothing wrong
    outcomes: str  # such as "pass → fail"
    summary: str
    scenarios: dict[str, None] = field(default_factory=dict)
    checks: int = 0


@dataclass
class RunDiff:
    pairs: list[tuple[Subject | None, Subject | None]]
    changes: list[CheckChange]
    compared: int  # checks that have a verdict in both runs
    other_contracts: bool
    ours: int = 0  # checks that changed with our adapter or baseline, and not with the port

    def of(self, kind: Kind) -> list[CheckChange]:
        return [change for change in self.changes if change.kind == kind]

    @property
    def exit_status(self) -> int:
        if self.of("regression"):
            return 1
        return 3 if self.of("no verdict") or not self.compared else 0


def compare(old: Run, new: Run, as_one_port: bool = False) -> RunDiff:
    """`as_one_port` pairs subjects whatever their ports are called."""
    pairs = list(_pairs(old.subjects, new.subjects, as_one_port))
    before, after = _verdicts(old), _verdicts(new)
    old_calls, new_calls = _calls(old), _calls(new)
    other_contracts = old.contracts != new.contracts
    new_clauses = new.clauses.keys() - old.clauses.keys() if other_contracts else set()
    gone_clauses = old.clauses.keys() - new.clauses.keys() if other_contracts else set()
    changes: dict[object, CheckChange] = {}
    compared = ours = 0
    for one, other in pairs:
        name = pair_name(one, other)
        olds, news = before[one.id] if one else {}, after[other.id] if other else {}
        for place in dict.fromkeys([*olds, *news]):
            cells = olds.get(place, {}), news.get(place, {})
            key_of_cell = (one.id if one else "", place), (other.id if other else "", place)
            calls = old_calls.get(key_of_cell[0]), new_calls.get(key_of_cell[1])
            is_remapped = bool(one and other and _is_remapped(place[0], (one, other), (old, new)))
            for clause in dict.fromkeys([*cells[0], *cells[1]]):
                was, now = (cell.get(clause) for cell in cells)
                compared += bool(was and now and {was.outcome, now.outcome} <= EXAMINED)
                kind = _kind(was, now, *cells, clause in new_clauses or clause in gone_clauses)
                if kind and _is_ours(was, now, calls, is_remapped):
                    ours += 1
                elif kind:
                    change = _change(kind, name, clause, was, now)
                    key = (kind, name, change.clause, change.outcomes, change.summary)
                    change = changes.setdefault(key, change)
                    change.scenarios[place[0]] = None
                    change.checks += 1
    return RunDiff(pairs, list(changes.values()), compared, other_contracts, ours)


def pair_name(one: Subject | None, other: Subject | None) -> str:
    sides = [each for each in (one, other) if each]
    port, version, tmux = (
        " → ".join(dict.fromkeys(values))
        for values in zip(*((s.port, s.version, s.tmux) for s in sides), strict=True)
    )
    return f"{port} {version}, tmux {tmux}"


def _pairs(
    olds: list[Subject], news: list[Subject], as_one_port: bool
) -> Iterator[tuple[Subject | None, Subject | None]]:
    olds, news = list(olds), list(news)
    looser: tuple[Callable[[Subject], object], ...] = (lambda each: each.tmux, lambda _: None)
    for likeness in (*_LIKENESSES, *looser * as_one_port):
        for key in dict.fromkeys(map(likeness, olds)):
            left, right = ([s for s in side if likeness(s) == key] for side in (olds, news))
            if len(left) == len(right) == 1:
                olds.remove(left[0])
                news.remove(right[0])
                yield left[0], right[0]
    yield from ((each, None) for each in olds)
    yield from ((None, each) for each in news)


def _verdicts(run: Run) -> dict[str, dict[Place, Verdicts]]:
    """By subject."""
    subjects = {cell.id: cell.subject for cell in run.cells}
    verdicts: dict[str, dict[Place, Verdicts]] = defaultdict(lambda: defaultdict(dict))
    for result in run.results:
        cell = verdicts[subjects[result.cell]][result.scenario, result.protocol]
        verdict = _verdict(result)
        earlier = cell.setdefault(result.clause, verdict)
        if worst([earlier.outcome, verdict.outcome]) != earlier.outcome:
            cell[result.clause] = verdict
    return verdicts


def _calls(run: Run) -> dict[tuple[str, Place], Calls]:
    """By subject and cell. A run of release 0.1.0 does not list its calls."""
    subjects = {cell.id: cell.subject for cell in run.cells}
    calls = {}
    for result in run.results:
        if result.calls is not None:
            made = {(each.operation, each.case) for each in attempts_in([result])}
            calls[subjects[result.cell], (result.scenario, result.protocol)] = made
    return calls


def _is_remapped(scenario: str, subjects: tuple[Subject, Subject], runs: tuple[Run, Run]) -> bool:
    """Whether only one adapter maps an operation of the scenario, though both have its tool."""
    found = bundled_scenario(scenario)
    for step in found.data.steps if found else ():
        mappings = [mapping_of(each, operation_of(step)) for each in subjects]
        if mappings.count(None) != 1:
            continue
        lacking = mappings.index(None)
        coverage = runs[lacking].coverage.get(subjects[lacking].id)
        listed = coverage.tools if coverage else {}
        mapping = mappings[1 - lacking]
        if mapping and all(call.tool in listed for call in mapping.calls):
            return True
    return False


def _is_ours(
    was: ClauseVerdict | None,
    now: ClauseVerdict | None,
    calls: tuple[Calls | None, Calls | None],
    is_remapped: bool,
) -> bool:
    old, new = set(was.findings if was else ()), set(now.findings if now else ())
    outcomes = {each.outcome for each in (was, now) if each}
    if "error" in outcomes:
        return False
    if old and old == new:
        return "known" in outcomes  # the same findings, and only one baseline lists them
    if old == new:
        return is_remapped
    # Findings in calls that only one of the adapters could make.
    for keys, others in ((new - old, calls[0]), (old - new, calls[1])):
        for key in keys:
            if others is not None and (key.operation, key.case) in others:
                return False
            if not is_remapped and not (others and key.case.is_generated):
                return False
    return True


def _verdict(result: Result) -> ClauseVerdict:
    findings: dict[Key, str] = {}
    for finding in result.findings:
        words = ": ".join(filter(None, [finding.fault, finding.summary]))
        findings.setdefault(key_of(result, finding), words)
    return ClauseVerdict(result.outcome, findings, result.reason)


def _kind(
    was: ClauseVerdict | None,
    now: ClauseVerdict | None,
    old: Verdicts,
    new: Verdicts,
    clause_moved: bool,
) -> Kind | None:
    """`old` and `new` are the whole cells. `clause_moved` if one side's contracts lack it."""
    if was and now:
        return _moved(was, now)
    if now:
        # A cell that only the newer run has cannot have lost its verdict.
        if now.outcome == "error" or (now.outcome == "blocked" and old):
            return "no verdict"
        # Many clauses examine only what goes wrong, so silence in a finished cell means they held.
        held = _was_finished(old) and not clause_moved
        return "regression" if now.outcome in BROKEN and held else "new"
    assert was
    if was.outcome in BROKEN:
        excused = all(name in old for name, each in new.items() if each.outcome in BROKEN)
        return "fix" if _was_finished(new) and excused and not clause_moved else "removed"
    if was.outcome == "pass" and {each.outcome for each in new.values()} == {"unsupported"}:
        return "regression"
    return "removed"


def _moved(was: ClauseVerdict, now: ClauseVerdict) -> Kind | None:
    if was.outcome in BROKEN and now.outcome in BROKEN:
        old, new = set(was.findings), set(now.findings)
        if not all(key.kind for key in old | new):  # a run of release 0.1.0 has no keys to compare
            old = new
        if new > old or (new - old and was.outcome == "known" != now.outcome):
            return "regression"
        return None if (was.outcome, old) == (now.outcome, new) else "changed"
    if now.outcome == "error" or (now.outcome == "blocked" and was.outcome != "blocked"):
        return "no verdict"
    if was.outcome == now.outcome:
        return None
    if was.outcome == "pass":
        return "regression"
    return "fix" if was.outcome in BROKEN and now.outcome == "pass" else "changed"


def _was_finished(cell: Verdicts) -> bool:
    """Whether every step of the cell was played and judged."""
    return bool(cell) and all(each.outcome in EXAMINED for each in cell.values())


def _change(
    kind: Kind, name: str, clause: str, was: ClauseVerdict | None, now: ClauseVerdict | None
) -> CheckChange:
    told = [each for each in (now, was) if each and each.outcome != "pass"]
    if not told:
        return CheckChange(kind, name, "", "", "")
    earlier = was.findings if was and told[0] is now else {}
    summaries = [words for key, words in told[0].findings.items() if key not in earlier]
    summary = [*summaries, *told[0].findings.values(), told[0].reason][0]
    absent = "not examined" if kind in ("regression", "fix") else ""
    outcomes = " → ".join(filter(None, (each.outcome if each else absent for each in (was, now))))
    return CheckChange(kind, name, clause, outcomes, summary)
