"""Work out a finding's key from the recording that it was found in."""

from collections import Counter

from harness.evidence.view import Step, View
from harness.findings.finding import Finding
from harness.model.keys import Case, Key
from harness.model.wire import Exchange


class Keys:
    """Gives the key of each finding of one recording, and the case of each step."""

    def __init__(self, view: View) -> None:
        self._view = view
        if any("case" in step.spec for step in view.steps):
            self._cases = _generated_cases(view)
            self._case_of_no_step = Case(worlds=self._cases[0].worlds)
        else:
            self._cases = _written_cases(view)
            self._case_of_no_step = Case(scenario=view.recording["cell"]["scenario"])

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
        if isinstance(finding.where, Step) and "probe" not in finding.where.spec:
            return last_tool_of(finding.where)
        return ""


def name_of_step(step: Step) -> str:
    """Its operation, or the tool that it calls by name. Other steps have none."""
    return step.spec.get("op") or step.spec.get("tool") or ""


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


def _generated_cases(view: View) -> list[Case]:
    """A step that only prepares a call, such as a lookup, is in the worlds of that call."""
    stated = [step.spec["case"] for step in view.steps if "case" in step.spec]
    worlds = Case.from_stored(stated[-1]).worlds
    cases = []
    for step in reversed(view.steps):
        if "case" in step.spec:
            case = Case.from_stored(step.spec["case"])
            worlds = case.worlds
        else:
            case = Case(worlds=worlds)
        cases.append(case)
    return cases[::-1]


def _written_cases(view: View) -> list[Case]:
    """Calls are counted for each operation, so that a new step of another kind moves no key."""
    scenario = view.recording["cell"]["scenario"]
    calls: Counter[str] = Counter()
    cases = []
    for step in view.steps:
        name = name_of_step(step)
        # Which lookups there are depends on the port, so they are not counted.
        if name and not step.log.get("lookup"):
            calls[name] += 1
            cases.append(Case(scenario=scenario, call=calls[name]))
        else:
            cases.append(Case(scenario=scenario))
    return cases
