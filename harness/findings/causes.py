"""Find the cause of each finding. A wrong merge hides a bug, so mixed evidence keeps two causes."""

import itertools
from collections import defaultdict

from harness.findings.cause import By, Cause, join
from harness.findings.contrast import TOOLS_THAT_SHARE_CODE, Contrast, can_fall_into
from harness.findings.own_bugs import blame_own_bugs
from harness.findings.sightings import Attempt, Sighting, Symptom

_RULES_ON_ERROR_CODES = ("mcp.error-codes", "mcp.error-ranges")


def find_causes(sightings: list[Sighting], passed: list[Attempt]) -> dict[Sighting, Cause]:
    """`sightings` are all those of one release, known or not, and `passed` its right calls."""
    contrast = Contrast(sightings, passed)
    causes: dict[Sighting, Cause] = {}
    for sighting in sightings:
        if suspect := contrast.suspect_for(sighting):
            causes[sighting] = suspect
    # A written scenario has no near call to compare with, so it leans on the generated ones.
    written = [sighting for sighting in sightings if sighting not in causes]
    causes |= _suspects_in_written_scenarios(written, causes)

    # Each finding has a suspect by now. The rest joins those that are one bug.
    blame_own_bugs(causes)
    _join_parts_that_go_wrong_together(causes)
    _join_rules_that_one_reply_breaks(causes)
    _join_errors_that_pose_as_results(causes)
    return causes


def _suspects_in_written_scenarios(
    written: list[Sighting], of_generated: dict[Sighting, Cause]
) -> dict[Sighting, Cause]:
    by_symptom: dict[Symptom, set[Cause]] = defaultdict(set)
    for sighting, cause in of_generated.items():
        by_symptom[sighting.symptom].add(cause)
    with_no_trap_near = {each.symptom for each in written if not each.finding.trap}

    suspects: dict[Sighting, Cause] = {}
    for sighting in written:
        shows_with_no_trap = sighting.symptom in with_no_trap_near
        alike = by_symptom[sighting.symptom]
        suspects[sighting] = _suspect_in_written_scenario(sighting, alike, shows_with_no_trap)
    _join_consequences(suspects)
    return suspects


def _suspect_in_written_scenario(
    sighting: Sighting, alike: set[Cause], shows_with_no_trap: bool
) -> Cause:
    """`alike` are the suspects of the generated calls that have the same symptom."""
    trap = Cause(By.TRAP, (sighting.finding.trap,))  # the one that its scenario is about
    is_possible = can_fall_into(sighting, trap.trap)
    if is_possible and trap in alike:
        return trap
    alike_with_no_trap = [cause for cause in alike if not cause.trap]
    if len(alike_with_no_trap) == 1:
        return alike_with_no_trap[0]
    # A wrong answer that also comes where no trap lies does not come from one.
    is_general = sighting.key.kind == "wrong-answer" and shows_with_no_trap
    if is_possible and not is_general:
        return trap
    if len(alike) == 1 and sighting.key.kind != "refused":  # a refusal says too little
        (only,) = alike
        return only
    if not sighting.key.operation:  # it is about the process, whatever set it off
        return Cause(By.SYMPTOM, (sighting.key.clause, sighting.key.kind))
    return Cause(By.SYMPTOM, sighting.symptom)


def _join_consequences(causes: dict[Sighting, Cause]) -> None:
    """A written scenario is about one thing, so what goes wrong in one cell has one cause."""
    by_cell: dict[str, list[Sighting]] = defaultdict(list)
    for sighting in causes:
        if sighting.finding.step is not None:  # what is about no step follows from none
            by_cell[sighting.result.cell].append(sighting)
    for in_cell in by_cell.values():
        first = min(in_cell, key=lambda sighting: sighting.finding.step or 0)
        if causes[first].by is By.SYMPTOM:
            unexplained = {causes[each] for each in in_cell if causes[each].by is By.SYMPTOM}
            join(causes, unexplained, into=causes[first])


def _join_parts_that_go_wrong_together(causes: dict[Sighting, Cause]) -> None:
    """One bug in shared code may swap two fields, or leave both a session and its pane behind."""
    steps: dict[Cause, set[object]] = defaultdict(set)
    for sighting, cause in causes.items():
        if cause.by is By.SHARED_CODE:
            steps[cause].add((sighting.key.kind, sighting.step))
    most_calls_first = sorted(steps, key=lambda cause: (-len(steps[cause]), cause.names))
    for larger, smaller in itertools.combinations(most_calls_first, 2):
        # Two bugs meet in a few calls by chance, but not in most calls of both.
        if 2 * len(steps[larger] & steps[smaller]) > len(steps[larger]):
            join(causes, {smaller}, into=larger)


def _join_rules_that_one_reply_breaks(causes: dict[Sighting, Cause]) -> None:
    """One wrong error code may break two rules. The second is then no bug of its own."""
    replies: dict[Cause, set[tuple[str, str]]] = defaultdict(set)  # each with its cell
    for sighting, cause in causes.items():
        if cause.by is By.RULE:
            replies[cause].add((sighting.result.cell, sighting.finding.reply))
    on_error_codes = [cause for cause in replies if cause.names[0] in _RULES_ON_ERROR_CODES]
    for cause in on_error_codes:
        for other in replies:
            if other not in on_error_codes and replies[cause] <= replies[other]:
                join(causes, {cause}, into=other)


def _join_errors_that_pose_as_results(causes: dict[Sighting, Cause]) -> None:
    """If many tools succeed for a target that is not there, the server is hiding its errors.

    Every other call that should have failed then shows that too, whatever it was about.
    """
    tools_that_took_it = set()
    steps_that_should_have_failed = set()
    for sighting in causes:
        key = sighting.key
        if (key.clause, key.kind, key.aspect) == ("call.refused", "not-refused", "target"):
            tools_that_took_it.add(sighting.tool)
        if key.kind == "not-refused" or key.clause == "reply.fields":
            steps_that_should_have_failed.add(sighting.step)
    if len(tools_that_took_it) < 2 * TOOLS_THAT_SHARE_CODE:
        return
    for sighting, cause in causes.items():
        is_another_rule = cause.by is By.RULE and sighting.key.clause != "mcp.input-validated"
        if sighting.step in steps_that_should_have_failed and not is_another_rule:
            causes[sighting] = Cause(By.SHARED_CODE, ("errors", "as results"))
