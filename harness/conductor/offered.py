"""Leave out the calls of a generated scenario that a port has no way to make."""

from harness.adapters.addresses import why_unaddressable
from harness.adapters.requests import placeholders_in
from harness.adapters.support import why_unsupported
from harness.contract.operations import operations
from harness.model.adapter import Surface
from harness.model.scenario import OperationStep, ScenarioStep, asks_the_server


class Offer:
    """Decides which steps of one scenario a port is given.

    Steps with the same `if_offered` label are left out together. The adapter rules some labels out
    at once. Others only the running server's schemas can, and `play` tells of those by `rule_out`.
    """

    def __init__(self, steps: list[ScenarioStep], surface: Surface, tmux: str) -> None:
        self._steps = steps
        self._left_out: set[str] = set()  # labels
        self.last_ruled_out: tuple[OperationStep, str] | None = None  # with the reason
        for step in steps:
            if not isinstance(step, OperationStep) or not step.if_offered or not self.has(step):
                continue
            if reason := _why_not_offered(step, surface, tmux):
                self.rule_out(step, reason)

    def rule_out(self, call: OperationStep, reason: str) -> None:
        self._left_out.add(call.if_offered)
        self.last_ruled_out = call, reason

    def has(self, step: ScenarioStep) -> bool:
        return step.if_offered not in self._left_out

    @property
    def steps(self) -> list[ScenarioStep]:
        return [step for step in self._steps if self.has(step)]

    @property
    def why_no_call(self) -> str:
        """If no call is left to judge, the reason why the port has none."""
        has_a_call = any(asks_the_server(step) and not step.aside for step in self.steps)
        if has_a_call or self.last_ruled_out is None:
            return ""
        return self.last_ruled_out[1]


def offered_steps(
    steps: list[ScenarioStep], surface: Surface, tmux: str
) -> tuple[list[ScenarioStep], str]:
    """The steps that the adapter allows, and if that leaves no call to judge, the reason."""
    offer = Offer(steps, surface, tmux)
    return offer.steps, offer.why_no_call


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
