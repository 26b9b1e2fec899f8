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
    """The steps to play, and if that leaves no call to judge, the reason why the port has none.

    Steps with the same `if_offered` label are left out together.
    """
    left_out: set[str] = set()  # labels
    last_reason = ""
    for step in steps:
        if not isinstance(step, OperationStep) or not step.if_offered:
            continue
        if step.if_offered not in left_out and (reason := _why_not_offered(step, surface, tmux)):
            left_out.add(step.if_offered)
            last_reason = reason
    kept = [step for step in steps if step.if_offered not in left_out]
    if any(asks_the_server(step) and not step.aside for step in kept):
        return kept, ""
    return kept, last_reason


def _why_not_offered(step: OperationStep, surface: Surface, tmux: str) -> str:
    """Why the port cannot make this call, or "" if it can."""
    name = step.op
    if reason := why_unsupported(surface, name, step.args, tmux):
        return reason
    # A tool cannot be expected to refuse a target that it is never told of.
    roles = operations()[name].targets
    sent = placeholders_in([call.arguments for call in surface.operations[name].calls])
    names_its_target = any(each.partition(".")[0] in roles for each in sent)
    if step.expect.outcome == "refusal" and roles and not names_its_target:
        return f"{name}: its tool is not given the target"
    return why_unaddressable(surface, name, step.address)
