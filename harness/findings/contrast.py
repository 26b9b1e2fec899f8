"""The first suspect for one finding, by contrast with the calls around it.

The generated contract is an experiment. If a call fails with one value and passes with an ordinary
one, the value is the suspect. If it fails in one world and passes in the plain one, the world is.
If its simplest form fails, the tool is.
"""

from collections import defaultdict

from harness.contract.calls import IN_TMUX
from harness.contract.clauses import clauses
from harness.contract.operations import Operation, operations
from harness.contract.traps import traps
from harness.contract.worlds import PLAIN, edge_traps, values, worlds
from harness.findings.cause import By, Cause
from harness.findings.sightings import SIMPLEST_CASE, Attempt, Sighting, Symptom
from harness.model.keys import Case

# Two tools may have the same symptom by chance. More than that share the code that has the bug.
TOOLS_THAT_SHARE_CODE = 3
# The aspect of these says what the bug is. The world is only where it could be seen.
_NAME_THEIR_OWN_CAUSE = ("promise.kept", "run.shell-state")


class Contrast:
    """The failing and the passing calls of one release, laid out to be compared."""

    def __init__(self, sightings: list[Sighting], passed: list[Attempt]) -> None:
        self._failing_cases: dict[Symptom, set[Case]] = defaultdict(set)
        self._failing_values: set[str] = set()
        self._by_step: dict[object, list[Sighting]] = defaultdict(list)
        for sighting in sightings:
            self._failing_cases[sighting.symptom].add(sighting.key.case)
            self._failing_values.update(value for _, value in sighting.key.case.values)
            self._by_step[sighting.step].append(sighting)

        self._passing_cases: dict[str, set[Case]] = defaultdict(set)  # by operation
        for attempt in passed:
            self._passing_cases[attempt.operation].add(attempt.case)

        self._tools_by_symptom: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for sighting in sightings:
            if self._needs_nothing_awkward(sighting):
                self._tools_by_symptom[_symptom_in_any_tool(sighting)].add(sighting.tool)

    def suspect_for(self, sighting: Sighting) -> Cause | None:
        """None for a finding of a written scenario that the generated calls do not explain."""
        clause = clauses().get(sighting.key.clause)
        if clause and clause.is_of_the_protocol:
            return Cause(By.RULE, (clause.same_rule_as or clause.id,))
        if (sighting.key.clause, sighting.key.aspect) == ("error.explains", "target"):
            # The call was rightly refused, so it fell into no trap. Only its words are poor.
            return Cause(By.SHARED_CODE, ("unnamed", "target"))
        key = sighting.key
        if key.clause in _NAME_THEIR_OWN_CAUSE:
            if trap := _trap_that_alone_explains(sighting):
                return Cause(By.TRAP, (trap,))
            return Cause(By.SYMPTOM, (key.clause, key.aspect))
        sighting = self._main_finding_beside(sighting)
        if trap := _trap_that_alone_explains(sighting):
            return Cause(By.TRAP, (trap,))

        for edge in sighting.key.case.values:
            if edge in edge_traps() and not self._also_fails_in(sighting, SIMPLEST_CASE):
                return Cause(By.TRAP, (edge_traps()[edge],))

        # From here on, the less that it takes to make the call fail, the sooner that is tried.
        if self._needs_nothing_awkward(sighting) and self._is_in_shared_code(sighting):
            return Cause(By.SHARED_CODE, _symptom_in_any_tool(sighting))
        if self._also_fails_in(sighting, SIMPLEST_CASE):
            return Cause(By.TOOL, (sighting.tool,))
        case = sighting.key.case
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
            first_argument, _ = case.values[0]
            return Cause(By.ARGUMENT, (sighting.tool, first_argument))
        return Cause(By.TOOL, (sighting.tool,))

    def _main_finding_beside(self, sighting: Sighting) -> Sighting:
        """For a side effect of a call that went wrong, the finding that says what went wrong.

        A side effect that also comes when the call works is a bug of its own.
        """
        if not sighting.is_a_side_effect or sighting.finding.step is None:
            return sighting
        for other in self._by_step[sighting.step]:
            clause = clauses().get(other.key.clause)
            if other.is_a_side_effect or not clause or clause.is_of_the_protocol:
                continue
            own_cases = self._failing_cases[sighting.symptom]
            never_comes_alone = own_cases <= self._failing_cases[other.symptom]
            if never_comes_alone or SIMPLEST_CASE not in own_cases:
                return other
        return sighting

    def _also_fails_in(self, sighting: Sighting, case: Case) -> bool:
        """Whether the same operation goes wrong in the same way in that case."""
        return case in self._failing_cases[sighting.symptom]

    def _needs_nothing_awkward(self, sighting: Sighting) -> bool:
        """Whether it fails with no awkward world, value or trap to account for it."""
        if self._also_fails_in(sighting, SIMPLEST_CASE):
            return True
        if sighting.key.case.is_generated:
            return bool(self._ordinary_argument_that_fails(sighting))
        return sighting.is_a_side_effect and not sighting.finding.trap

    def _is_in_shared_code(self, sighting: Sighting) -> bool:
        """Whether so many tools have its symptom that the bug must be in code that they share."""
        tools = self._tools_by_symptom[_symptom_in_any_tool(sighting)]
        names_a_part = sighting.is_a_side_effect or sighting.key.kind == "wrong-answer"
        # The very same field or leftover is far less likely to be chance than a refusal is.
        if (names_a_part and sighting.key.aspect) or _is_stale(sighting):
            return len(tools) >= 2
        return len(tools) >= TOOLS_THAT_SHARE_CODE

    def _ordinary_argument_that_fails(self, sighting: Sighting) -> str:
        """An argument of this call with which it also fails in the plain world, or ""."""
        given = dict(sighting.key.case.values)
        candidates = []
        for case in self._failing_cases[sighting.symptom]:
            if case.worlds != (PLAIN,) or not case.values:
                continue
            argument, value = case.values[0]
            if argument in given and value not in values():
                candidates.append((len(case.values), argument))
        if not candidates:
            return ""
        _, argument = min(candidates)  # that of the call with the fewest arguments
        return argument

    def _world_to_blame(self, sighting: Sighting) -> str:
        """The world without which the call would not have failed, or ""."""
        case = sighting.key.case
        unusual = [name for name in case.worlds if name != PLAIN and name in worlds()]
        if not unusual:
            return ""
        for name in unusual:
            if self._also_fails_in(sighting, Case(worlds=(name,))):
                return name
        for argument, value in case.values:
            if self._also_fails_in(sighting, _plain_case_with(argument, value)):
                return ""
        return unusual[0]

    def _cause_in_value(self, sighting: Sighting, argument: str, value: str) -> Cause:
        """The trap that an awkward value leads into, or else the value itself."""
        operation = operations().get(sighting.key.operation)
        if argument == IN_TMUX and operation and _reads_names(operation):
            return Cause(By.STORED_VALUE, (sighting.tool,))
        # A value may lead into several traps. Each trap has a plainest value, which tells which.
        possible = [traps()[name] for name in values()[value].traps]
        for trap in possible:
            if self._fails_with(sighting, argument, trap.value):
                return Cause(By.TRAP, (trap.name,))
        for trap in reversed(possible):
            # Its plainest value may have been refused here, and may have failed in another tool.
            passing = self._passing_cases[sighting.key.operation]
            is_ruled_out = _plain_case_with(argument, trap.value) in passing
            shows_elsewhere = len(possible) == 1 and trap.value in self._failing_values
            if not is_ruled_out or shows_elsewhere:
                return Cause(By.TRAP, (trap.name,))
        return Cause(By.VALUE, (value,))

    def _fails_with(self, sighting: Sighting, argument: str, value: str) -> bool:
        """Whether its operation fails with that value in any way, since one value may be lost
        where a longer one is refused."""
        if (argument, value) in sighting.key.case.values:
            return True
        case = _plain_case_with(argument, value)
        for symptom, cases in self._failing_cases.items():
            if symptom.operation == sighting.key.operation and case in cases:
                return True
        return False


def can_fall_into(sighting: Sighting, trap: str) -> bool:
    """Whether there is such a trap, and it lies in wait for the finding's kind of operation."""
    if trap not in traps():
        return False
    kind = traps()[trap].for_kind
    if not kind:
        return True
    operation = operations().get(sighting.key.operation)
    return operation is not None and operation.kind == kind


def _plain_case_with(argument: str, value: str) -> Case:
    return Case(worlds=(PLAIN,), values=((argument, value),))


def _reads_names(operation: Operation) -> bool:
    """Whether it reports what tmux holds, other than a screen."""
    if operation.does_in_tmux("capture-pane"):
        return False
    return operation.kind == "read" and operation.clause == "read.exact"


def _is_stale(sighting: Sighting) -> bool:
    """Whether the reply tells of tmux as it was before the call."""
    return (sighting.key.clause, sighting.key.kind) == ("reply.facts", "early")


def _symptom_in_any_tool(sighting: Sighting) -> tuple[str, ...]:
    """The parts of its key that one bug in shared code would give to every tool alike."""
    key = sighting.key
    if _is_stale(sighting):
        return key.kind, key.clause  # which field shows it depends on what the tool changes
    if sighting.is_a_side_effect:
        return key.kind, key.aspect  # its clause only says whether the tool reads or writes
    return key.kind, key.aspect, key.clause


def _trap_that_alone_explains(sighting: Sighting) -> str:
    """The trap that has the finding's clause or aspect to itself, or ""."""
    for trap in traps().values():
        if sighting.key.clause in trap.clauses or sighting.key.aspect in trap.aspects:
            return trap.name
    return ""


def _cause_in_world(name: str, sighting: Sighting) -> Cause:
    trap = worlds()[name].trap
    if trap == "vanishing-target" and sighting.key.clause == "wait.ended":
        trap = "pane-ends"  # a wait misses the end of its pane alike, whenever that comes
    if can_fall_into(sighting, trap):
        return Cause(By.TRAP, (trap,))
    return Cause(By.WORLD, (name,))
