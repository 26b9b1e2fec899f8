"""Find the cause of each finding by contrast with the calls that passed.

The generated contract is an experiment. If a call fails with one value and passes with an ordinary
one, the value is the cause. If it fails in one world and passes in the plain one, the world is. If
its simplest form fails, the tool is. A wrong merge hides a bug, so mixed evidence keeps two causes.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from harness.contract.calls import IN_TMUX
from harness.contract.clauses import clauses
from harness.contract.operations import Operation, operations
from harness.contract.traps import traps as all_traps
from harness.contract.worlds import PLAIN, values, worlds
from harness.findings.sightings import Attempt, Sighting
from harness.model.keys import Case

_SIDE_EFFECTS = ("side-effect", "left-behind")
_RULES_ON_ERROR_CODES = ("mcp.error-codes", "mcp.error-ranges")
# Two tools may have the same symptom by chance. More than that share the code that has the bug.
_TOOLS_THAT_SHARE_CODE = 3
# A tool that fails for this many unrelated values or worlds has one bug, and not one for each.
_CAUSES_THAT_BLAME_THE_TOOL = 3


class By(Enum):
    """What the failing calls of one cause have in common."""

    RULE = "rule"  # of the protocol
    TRAP = "trap"
    VALUE = "value"  # one that no trap explains
    WORLD = "world"  # likewise
    TOOL = "tool"
    ARGUMENT = "argument"  # of one tool
    MANY_VALUES = "many values"  # of one argument, in any tool
    STORED_VALUE = "stored value"  # one tool misreads what tmux holds
    SHARED_CODE = "shared code"  # several tools have one symptom
    SYMPTOM = "symptom"  # there was nothing to contrast it with


@dataclass(frozen=True)
class Cause:
    by: By
    names: tuple[str, ...]

    @property
    def trap(self) -> str:
        return self.names[0] if self.by is By.TRAP else ""


class Symptom(NamedTuple):
    """A key without its case."""

    clause: str
    kind: str
    aspect: str
    operation: str


def symptom_of(sighting: Sighting) -> Symptom:
    key = sighting.key
    return Symptom(key.clause, key.kind, key.aspect, key.operation)


def find_causes(sightings: list[Sighting], passed: list[Attempt]) -> dict[Sighting, Cause]:
    """`sightings` are all those of one release, known or not, and `passed` its right calls."""
    contrast = _Contrast(sightings, passed)
    causes: dict[Sighting, Cause] = {}
    for sighting in sightings:
        if cause := contrast.cause_of(sighting):
            causes[sighting] = cause
    _join_rules_that_one_reply_breaks(causes)
    _blame_arguments_that_fail_with_many_values(causes)
    _join_values_with_one_symptom(causes)
    _blame_tools_that_fail_in_many_ways(causes)
    # Written scenarios come last, since they lean on what the generated ones have shown.
    written = [sighting for sighting in sightings if sighting not in causes]
    causes |= _causes_in_written_scenarios(written, causes)
    _join_errors_that_pose_as_results(causes)
    return causes


class _Contrast:
    def __init__(self, sightings: list[Sighting], passed: list[Attempt]) -> None:
        self._failing: dict[Symptom, set[Case]] = defaultdict(set)
        self._at_step: dict[object, list[Sighting]] = defaultdict(list)
        for sighting in sightings:
            self._failing[symptom_of(sighting)].add(sighting.key.case)
            self._at_step[sighting.step].append(sighting)
        self._passing: dict[str, set[Case]] = defaultdict(set)  # by operation
        for attempt in passed:
            self._passing[attempt.operation].add(attempt.case)
        self._failing_values = {v for s in sightings for _, v in s.key.case.values}
        self._sharing: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for sighting in sightings:
            if self._needs_nothing_awkward(sighting):
                self._sharing[_shared_symptom(sighting)].add(sighting.tool)

    def cause_of(self, sighting: Sighting) -> Cause | None:
        """None for a finding of a written scenario that the generated calls do not explain."""
        clause = clauses().get(sighting.key.clause)
        if clause and clause.is_of_the_protocol:
            return Cause(By.RULE, (clause.same_rule_as or clause.id,))
        sighting = self._main_finding_beside(sighting)
        if trap := _trap_that_alone_explains(sighting):
            return Cause(By.TRAP, (trap,))
        case = sighting.key.case
        if self._needs_nothing_awkward(sighting) and self._is_in_shared_code(sighting):
            return Cause(By.SHARED_CODE, _shared_symptom(sighting))
        if self._fails_in(sighting, Case(worlds=(PLAIN,))):
            return Cause(By.TOOL, (sighting.tool,))
        if not case.is_generated:
            return None
        if argument := self._ordinary_argument_that_fails(sighting):
            return Cause(By.ARGUMENT, (sighting.tool, argument))
        if world := self._world_to_blame(sighting):
            return _cause_in_world(world, sighting)
        for argument, value in case.values:
            if value in values():
                return self._cause_in_value(sighting, argument, value)
        if case.values:
            return Cause(By.ARGUMENT, (sighting.tool, case.values[0][0]))
        return Cause(By.TOOL, (sighting.tool,))

    def _main_finding_beside(self, sighting: Sighting) -> Sighting:
        """A side effect of a call that went wrong is part of that, unless it always comes."""
        if sighting.key.kind not in _SIDE_EFFECTS or sighting.step[1] is None:
            return sighting
        for other in self._at_step[sighting.step]:
            clause = clauses().get(other.key.clause)
            if other.key.kind in _SIDE_EFFECTS or not clause or clause.is_of_the_protocol:
                continue
            same_cases = self._failing[symptom_of(sighting)] <= self._failing[symptom_of(other)]
            if same_cases or not self._fails_in(sighting, Case(worlds=(PLAIN,))):
                return other
        return sighting

    def _fails_in(self, sighting: Sighting, case: Case) -> bool:
        return case in self._failing[symptom_of(sighting)]

    def _needs_nothing_awkward(self, sighting: Sighting) -> bool:
        """Whether it fails with no awkward world, value or trap to account for it."""
        if self._fails_in(sighting, Case(worlds=(PLAIN,))):
            return True
        if sighting.key.case.is_generated:
            return bool(self._ordinary_argument_that_fails(sighting))
        return sighting.key.kind in _SIDE_EFFECTS and not sighting.finding.trap

    def _is_in_shared_code(self, sighting: Sighting) -> bool:
        tools = self._sharing[_shared_symptom(sighting)]
        # The very same field or leftover is far less likely to be chance than a refusal is.
        is_specific = sighting.key.aspect and sighting.key.kind in (*_SIDE_EFFECTS, "wrong-answer")
        if is_specific or _is_stale(sighting):
            return len(tools) >= 2
        return len(tools) >= _TOOLS_THAT_SHARE_CODE

    def _ordinary_argument_that_fails(self, sighting: Sighting) -> str:
        """An argument of this call with which it also fails alone, in the plain world."""
        given = dict(sighting.key.case.values)
        found = []
        for case in self._failing[symptom_of(sighting)]:
            if case.worlds != (PLAIN,) or not case.values:
                continue
            argument, value = case.values[0]
            if argument in given and value not in values():
                found.append((len(case.values), argument))
        return min(found)[1] if found else ""

    def _world_to_blame(self, sighting: Sighting) -> str:
        case = sighting.key.case
        unusual = [name for name in case.worlds if name != PLAIN and name in worlds()]
        for name in unusual:
            if self._fails_in(sighting, Case(worlds=(name,))):
                return name
        for pair in case.values:
            if self._fails_in(sighting, Case(worlds=(PLAIN,), values=(pair,))):
                return ""
        return unusual[0] if unusual else ""

    def _cause_in_value(self, sighting: Sighting, argument: str, value: str) -> Cause:
        operation = operations().get(sighting.key.operation)
        if argument == IN_TMUX and operation and _reads_names(operation):
            return Cause(By.STORED_VALUE, (sighting.tool,))
        traps = values()[value].traps
        for trap in traps:
            if self._fails_with(sighting, argument, all_traps()[trap].value):
                return Cause(By.TRAP, (trap,))
        for trap in reversed(traps):
            # The trap's plainest value may have been refused here, and may have failed elsewhere.
            plainest = all_traps()[trap].value
            passed = (
                Case((PLAIN,), ((argument, plainest),)) in self._passing[sighting.key.operation]
            )
            if not passed or (len(traps) == 1 and plainest in self._failing_values):
                return Cause(By.TRAP, (trap,))
        return Cause(By.VALUE, (value,))

    def _fails_with(self, sighting: Sighting, argument: str, value: str) -> bool:
        """In any way: one value may be lost where a longer one is refused."""
        if (argument, value) in sighting.key.case.values:
            return True
        case = Case((PLAIN,), ((argument, value),))
        for symptom, cases in self._failing.items():
            if symptom.operation == sighting.key.operation and case in cases:
                return True
        return False


def _reads_names(operation: Operation) -> bool:
    """Whether it reports what tmux holds, other than a screen."""
    if operation.does_in_tmux("capture-pane"):
        return False
    return operation.kind == "read" and operation.clause == "read.exact"


def _is_stale(sighting: Sighting) -> bool:
    """Whether the reply tells of tmux as it was before the call."""
    return (sighting.key.clause, sighting.key.kind) == ("reply.facts", "early")


def _shared_symptom(sighting: Sighting) -> tuple[str, ...]:
    key = sighting.key
    if _is_stale(sighting):
        return key.kind, key.clause  # which field shows it depends on what the tool changes
    if key.kind in _SIDE_EFFECTS:
        return key.kind, key.aspect  # its clause only says whether the tool reads or writes
    return key.kind, key.aspect, key.clause


def _trap_that_alone_explains(sighting: Sighting) -> str:
    for trap in all_traps().values():
        if sighting.key.clause in trap.clauses or sighting.key.aspect in trap.aspects:
            return trap.name
    return ""


def _can_fall_into(sighting: Sighting, trap: str) -> bool:
    if trap not in all_traps():
        return False
    kind = all_traps()[trap].for_kind
    operation = operations().get(sighting.key.operation)
    return not kind or (operation is not None and operation.kind == kind)


def _cause_in_world(name: str, sighting: Sighting) -> Cause:
    trap = worlds()[name].trap
    if _can_fall_into(sighting, trap):
        return Cause(By.TRAP, (trap,))
    return Cause(By.WORLD, (name,))


def _join_rules_that_one_reply_breaks(causes: dict[Sighting, Cause]) -> None:
    """One wrong error code may break two rules. The second is then no bug of its own."""
    replies: dict[Cause, set[tuple[str, str]]] = defaultdict(set)
    for sighting, cause in causes.items():
        if cause.by is By.RULE:
            replies[cause].add((sighting.result.cell, sighting.finding.reply))
    for cause, own in replies.items():
        for other, theirs in replies.items():
            is_about_errors = cause.names[0] in _RULES_ON_ERROR_CODES
            if is_about_errors and other.names[0] not in _RULES_ON_ERROR_CODES and own <= theirs:
                _join(causes, {cause}, into=other)


def _blame_arguments_that_fail_with_many_values(causes: dict[Sighting, Cause]) -> None:
    """If harmless values go wrong just as the traps' values do, the traps are not the cause."""
    by_argument: dict[tuple[str, ...], list[Sighting]] = defaultdict(list)
    for sighting, cause in causes.items():
        if cause.by in (By.TRAP, By.VALUE) and sighting.key.case.values:
            argument = sighting.key.case.values[0][0]
            by_argument[argument, sighting.key.clause, sighting.key.kind].append(sighting)
    for (argument, clause, _), alike in by_argument.items():
        found = {causes[sighting] for sighting in alike}
        has_a_harmless_value = any(cause.by is By.VALUE for cause in found)
        if has_a_harmless_value and len(found) >= _CAUSES_THAT_BLAME_THE_TOOL:
            for sighting in alike:
                causes[sighting] = Cause(By.MANY_VALUES, (clause, argument))


def _join_values_with_one_symptom(causes: dict[Sighting, Cause]) -> None:
    """Values that no trap explains, and that go wrong alike, show one bug: a lost case, say."""
    by_symptom: dict[Symptom, list[Sighting]] = defaultdict(list)
    for sighting, cause in causes.items():
        if cause.by is By.VALUE:
            by_symptom[symptom_of(sighting)].append(sighting)
    for alike in by_symptom.values():
        _join(causes, {causes[sighting] for sighting in alike})


def _blame_tools_that_fail_in_many_ways(causes: dict[Sighting, Cause]) -> None:
    tools: dict[Cause, set[str]] = defaultdict(set)
    for sighting, cause in causes.items():
        if cause.by in (By.TRAP, By.VALUE, By.WORLD):
            tools[cause].add(sighting.tool)
    # Only a cause that no other tool shares can be this tool's own bug.
    own_causes: dict[tuple[str, Symptom], set[Cause]] = defaultdict(set)
    for sighting, cause in causes.items():
        if len(tools.get(cause, ())) == 1:
            own_causes[sighting.tool, symptom_of(sighting)].add(cause)
    for (tool, _), of_tool in own_causes.items():
        has_no_trap = not any(cause.trap for cause in of_tool)
        if len(of_tool) >= _CAUSES_THAT_BLAME_THE_TOOL or (len(of_tool) > 1 and has_no_trap):
            _join(causes, of_tool, into=Cause(By.TOOL, (tool,)))


def _join(causes: dict[Sighting, Cause], alike: set[Cause], into: Cause | None = None) -> None:
    into = into or min(alike, key=lambda cause: cause.names)
    for sighting, cause in causes.items():
        if cause in alike:
            causes[sighting] = into


def _causes_in_written_scenarios(
    written: list[Sighting], of_generated: dict[Sighting, Cause]
) -> dict[Sighting, Cause]:
    by_symptom: dict[Symptom, set[Cause]] = defaultdict(set)
    for sighting, cause in of_generated.items():
        by_symptom[symptom_of(sighting)].add(cause)
    # A symptom that also shows where no trap lies does not come from one.
    with_no_trap_near = {symptom_of(each) for each in written if not each.finding.trap}
    causes: dict[Sighting, Cause] = {}
    for sighting in written:
        alike = by_symptom[symptom_of(sighting)]
        trap = sighting.finding.trap
        if not _can_fall_into(sighting, trap):
            trap = ""
        is_general = (
            sighting.key.kind == "wrong-answer" and symptom_of(sighting) in with_no_trap_near
        )
        if is_general and Cause(By.TRAP, (trap,)) not in alike:
            trap = ""
        with_no_trap = [cause for cause in alike if not cause.trap]
        if trap and (Cause(By.TRAP, (trap,)) in alike or len(with_no_trap) != 1):
            causes[sighting] = Cause(By.TRAP, (trap,))
        elif len(with_no_trap) == 1:
            causes[sighting] = with_no_trap[0]
        elif len(alike) == 1 and sighting.key.kind != "refused":  # a refusal says too little
            causes[sighting] = next(iter(alike))
        elif not sighting.key.operation:  # it is about the process, whatever set it off
            causes[sighting] = Cause(By.SYMPTOM, (sighting.key.clause, sighting.key.kind))
        else:
            causes[sighting] = Cause(By.SYMPTOM, symptom_of(sighting))
    _join_consequences(causes)
    return causes


def _join_errors_that_pose_as_results(causes: dict[Sighting, Cause]) -> None:
    """If many tools succeed for a target that is not there, the server is hiding its errors.

    Every other call that should have failed then shows that too, whatever it was about.
    """
    missing_target = ("call.refused", "not-refused", "target")
    tools = {each.tool for each in causes if symptom_of(each)[:3] == missing_target}
    if len(tools) < 2 * _TOOLS_THAT_SHARE_CODE:
        return
    failed_calls = set()
    for sighting in causes:
        if sighting.key.kind == "not-refused" or sighting.key.clause == "reply.fields":
            failed_calls.add(sighting.step)
    for sighting, cause in causes.items():
        is_about_input = sighting.key.clause == "mcp.input-validated"
        if sighting.step in failed_calls and (cause.by is not By.RULE or is_about_input):
            causes[sighting] = Cause(By.SHARED_CODE, ("errors", "as results"))


def _join_consequences(causes: dict[Sighting, Cause]) -> None:
    """A written scenario is about one thing, so what goes wrong in one cell has one cause."""
    by_cell: dict[str, list[Sighting]] = defaultdict(list)
    for sighting in causes:
        if sighting.finding.step is not None:  # what is about no step follows from none
            by_cell[sighting.result.cell].append(sighting)
    for in_cell in by_cell.values():
        in_cell.sort(key=lambda sighting: sighting.finding.step or 0)
        unexplained = {causes[each] for each in in_cell if causes[each].by is By.SYMPTOM}
        first = causes[in_cell[0]]
        if unexplained and first.by is By.SYMPTOM:
            _join(causes, unexplained, into=first)
