"""Leave out the calls of a generated scenario that a port has no way to make."""

from harness.adapters.addresses import why_unaddressable
from harness.adapters.requests import placeholders_in
from harness.adapters.support import why_unsupported
from harness.contract.operations import operations
from harness.model.adapter import Surface
from harness.model.scenario import OperationStep, ScenarioStep, asks_the_server


def offered_steps(
    steps: list[ScenarioStep], surface: Surface, tmux: str
) -> tuple[list[ScenarioStep], str]:
    """Steps with the same `if_offered` go together. With no call left, gives the reason too."""
    reasons: dict[str, str] = {}
    for step in steps:
        if (
            isinstance(step, OperationStep)
            and step.if_offered
            and (reason := _why_not(step, surface, tmux))
        ):
            reasons.setdefault(step.if_offered, reason)
    kept = [step for step in steps if step.if_offered not in reasons]
    for step in kept:
        if asks_the_server(step) and not step.aside:
            return kept, ""
    return kept, next(reversed(reasons.values()), "")


def _why_not(step: OperationStep, surface: Surface, tmux: str) -> str:
    name = step.op
    if reason := why_unsupported(surface, name, step.args, tmux):
        return reason
    calls = surface.operations[name].calls
    sent = placeholders_in([call.arguments for call in calls])
    roles = list(operations()[name].targets)
    names_its_target = any(each.partition(".")[0] in roles for each in sent)
    if step.expect.outcome == "refusal" and roles and not names_its_target:
        return f"{name}: its tool is not given the target"
    return why_unaddressable(surface, name, step.address)
