"""Work out a finding's key from the recording that it was found in."""

from collections import Counter

from harness.evidence.view import Step, View
from harness.findings.finding import Finding
from harness.model.keys import Case, Key
from harness.model.scenario import OperationStep, ProbeStep, ToolStep, operation_of
from harness.model.wire import Exchange


class Keys:
    """Gives the key of each finding of one recording, and the case of each step."""

    def __init__(self, view: View) -> None:
        self._view = view
        if any(_stated_case(step) for step in view.steps):
            self._cases = _generated_cases(view)
            self._case_of_no_step = Case(worlds=self._cases[0].worlds)
        else:
            self._cases = _written_cases(view)
            self._case_of_no_step = Case(scenario=view.recording.cell.scenario)

    def key_of(self, finding: Finding) -> Key:
        return Key(
            clause=finding.clause,
            kind=finding.kind or "",
            operation=finding.subject or _subject_of(finding),
            aspect=finding.aspect,
            case=self.case_of(finding.step_index),
        )

    def case_of(self, step_index: int | None) -> Case:
        # On a reused server, the lines of its opening name a step of an earlier cell.
        if step_index is None or step_index >= len(self._cases):
            return self._case_of_no_step
        return self._cases[step_index]

    def tool_of(self, finding: Finding) -> str:
        """The port's own name for what was called; empty if the finding is about no tool."""
        if isinstance(finding.where, Exchange):
            return finding.where.tool
        if isinstance(finding.where, Step) and not isinstance(finding.where.spec, ProbeStep):
            return last_tool_of(finding.where)
        return ""


def name_of_step(step: Step) -> str:
    """Its operation, or the tool that it calls by name. Other steps have none."""
    if isinstance(step.spec, ToolStep):
        return step.spec.tool
    return operation_of(step.spec)


def last_tool_of(step: Step) -> str:
    for exchange in reversed(step.exchanges):
        if exchange.tool:
            return exchange.tool
    return ""


def _subject_of(finding: Finding) -> str:
    if isinstance(finding.where, Step):
        return name_of_step(finding.where)
    if isinstance(finding.where, Exchange):
        return finding.where.tool or finding.where.method
    return ""


def _stated_case(step: Step) -> Case | None:
    """The case that a generated call carries. Other steps have none."""
    if isinstance(step.spec, OperationStep) and step.spec.case is not None:
        return Case.from_stored(step.spec.case)
    return None


def _generated_cases(view: View) -> list[Case]:
    """The case of each step of a generated scenario.

    A step that only prepares a call, such as a lookup, is in the worlds of that call. So are the
    steps after the last call.
    """
    cases: list[Case] = []
    worlds: tuple[str, ...] = ()
    steps_waiting = 0  # for the call that gives them their worlds
    for step in view.steps:
        case = _stated_case(step)
        if case is None:
            steps_waiting += 1
            continue
        worlds = case.worlds
        cases += [Case(worlds=worlds)] * steps_waiting
        cases.append(case)
        steps_waiting = 0
    return cases + [Case(worlds=worlds)] * steps_waiting


def _written_cases(view: View) -> list[Case]:
    """Calls are counted for each operation, so that a new step of another kind moves no key."""
    scenario = view.recording.cell.scenario
    calls: Counter[str] = Counter()
    cases = []
    for step in view.steps:
        name = name_of_step(step)
        # Which lookups there are depends on the port, so they are not counted.
        if name and not step.log.lookup:
            calls[name] += 1
            cases.append(Case(scenario=scenario, call=calls[name]))
        else:
            cases.append(Case(scenario=scenario))
    return cases
