"""Why a release has no verdict on a scenario. Every view tells the reasons apart in these words."""

from enum import Enum

from harness.adapters.addresses import why_unaddressable
from harness.adapters.support import placeholders_of, too_old, why_tmux_is_unfit, why_unsupported
from harness.contract.operations import operations
from harness.contract.scenarios import bundled_scenario
from harness.model.adapter import OperationMapping, Surface
from harness.model.coverage import UNMAPPED_ARGUMENT, ToolCoverage
from harness.model.ports import NEWEST_TMUX
from harness.model.results import EXAMINED, Cell
from harness.model.scenario import OperationStep, ProbeStep, ScenarioStep
from harness.model.subject import Subject
from harness.model.wire import strings_in
from harness.report.outcomes import word_for

UNMAPPED_PROBE = "unmapped.call_each"  # it calls the tools that no operation maps
# The keys of `launch.policy` without which a probe is not played.
_POLICY_BY_PROBE = {
    "policy.toolsets": ("toolsets",),
    "policy.single_tools": ("toolsets", "tools", "exclude"),
    "policy.socket": ("socket_name",),
}


class Unjudged(Enum):
    """A reason for no verdict. Its value is its words, and ADVICE says what to do about it."""

    LACKS = "the port lacks it"
    OLD_TMUX = "this tmux is too old"
    NO_PROGRAM = "a program is missing here"
    NOT_MAPPED = "not mapped"
    NOT_NEEDED = "not needed"
    REFUSED = "refused or declared"
    NO_VERDICT = "no verdict"
    NOT_RUN = "not run"


ADVICE = {
    Unjudged.LACKS: "That is no fault. Only the port can add the tool, argument or revision.",
    Unjudged.OLD_TMUX: f"Run it with a newer tmux, such as `--tmux {NEWEST_TMUX}`.",
    Unjudged.NO_PROGRAM: "Run `conform install` where conda-forge can be reached.",
    Unjudged.NOT_MAPPED: "Map the operation, argument or setting, if the port has it.",
    Unjudged.NOT_NEEDED: "It tries one kind of unmapped tool, and there is none to try.",
    Unjudged.REFUSED: "The port refused an awkward value, as it may, or made a declared choice.",
    Unjudged.NO_VERDICT: "Clear the error, or mend the fault that blocked it.",
    Unjudged.NOT_RUN: "Run the port live, on the whole contract.",
}


def gap_of(subject: Subject, cell: Cell, tools: dict[str, ToolCoverage]) -> Unjudged | None:
    """Why the cell has no verdict, or None if it has one. `tools` are those that it lists."""
    if cell.outcome in EXAMINED:
        return None
    if cell.outcome != "unsupported":
        return Unjudged.NO_VERDICT
    if word_for(cell) != "unsupported":
        return Unjudged.REFUSED
    if _needs_a_missing_program(subject, cell):
        return Unjudged.NO_PROGRAM
    return _why_unsupported(subject.surface or Surface(), cell, tools)


def _needs_a_missing_program(subject: Subject, cell: Cell) -> bool:
    scenario = bundled_scenario(cell.scenario)
    if scenario is None:
        return False
    return any(name in subject.missing_programs for name in scenario.data.settings.needed_programs)


def _why_unsupported(surface: Surface, cell: Cell, tools: dict[str, ToolCoverage]) -> Unjudged:
    scenario = bundled_scenario(cell.scenario)
    if too_old(surface.minimum_tmux, cell.tmux):
        return Unjudged.OLD_TMUX
    if scenario is None:  # it is one of the user's own, so we cannot see its steps
        return Unjudged.LACKS
    settings = scenario.data.settings
    if too_old(settings.minimum_tmux, cell.tmux):
        return Unjudged.OLD_TMUX
    if why_tmux_is_unfit(surface, settings):  # the server would not start on it
        return Unjudged.REFUSED
    if settings.where_declared:
        declared = surface.conventions.get(settings.where_declared)
        if not declared:
            return Unjudged.NOT_MAPPED if declared is None else Unjudged.LACKS
    gaps = set()
    for step in scenario.data.steps:
        if step.aside:
            continue
        if isinstance(step, ProbeStep):
            gaps.add(_gap_of_probe(surface, step))
        for call in calls_of(step):
            gaps.add(_gap_of_call(surface, call, cell.tmux, tools))
    # Whichever the user can do something about comes first.
    for gap in (Unjudged.OLD_TMUX, Unjudged.NOT_MAPPED, Unjudged.NOT_NEEDED):
        if gap in gaps:
            return gap
    return Unjudged.LACKS


def _gap_of_probe(surface: Surface, step: ProbeStep) -> Unjudged | None:
    if step.probe == UNMAPPED_PROBE:
        return Unjudged.NOT_NEEDED
    return None if has_settings_for(surface, step) else Unjudged.NOT_MAPPED


def _gap_of_call(
    surface: Surface, step: OperationStep, tmux: str, tools: dict[str, ToolCoverage]
) -> Unjudged | None:
    """Why the adapter cannot make the call on this tmux, or None if it can."""
    mapping = surface.operations.get(step.op)
    if mapping is None:
        return Unjudged.LACKS if surface.gaps.get(step.op) else Unjudged.NOT_MAPPED
    if too_old(mapping.minimum_tmux, tmux):
        return Unjudged.OLD_TMUX
    if can_make(surface, step):
        return None
    if set(step.address) & set(mapping.not_by):
        return Unjudged.LACKS
    # An adapter has no way to declare that an argument is missing. So we know that it is only
    # if the adapter accounts for every argument that the tool does take.
    for call in mapping.calls:
        if call.tool in tools and UNMAPPED_ARGUMENT in tools[call.tool].reasons.values():
            return Unjudged.NOT_MAPPED
    return Unjudged.LACKS


def calls_of(step: ScenarioStep) -> list[OperationStep]:
    """The step if it is a call. For a probe, a bare call of each operation that it names."""
    if isinstance(step, OperationStep):
        return [step]
    if isinstance(step, ProbeStep):
        return [OperationStep(op=name) for name in strings_in(step.options) if name in operations()]
    return []


def can_make(surface: Surface, step: OperationStep) -> bool:
    """Whether the adapter has a way to make the call, given a tmux that is new enough."""
    if why_unsupported(surface, step.op, step.args, NEWEST_TMUX):
        return False
    if step.expect.timed_out and "timeout" not in placeholders_of(surface.operations[step.op]):
        return False
    return not why_unaddressable(surface, step.op, step.address)


def has_settings_for(surface: Surface, step: ProbeStep) -> bool:
    """Whether the adapter's `launch` has what the probe needs."""
    if step.probe == "process.mistyped_policy":
        return surface.launch.mistyped is not None
    return all(key in surface.launch.policy for key in _POLICY_BY_PROBE.get(step.probe, ()))


def mapping_of(subject: Subject, operation: str) -> OperationMapping | None:
    """How the subject's adapter does the operation, if it does."""
    return subject.surface.operations.get(operation) if subject.surface else None
