"""Make earlier calls again: in a batch, all at once, during a wait, or on a second server."""

from harness.conductor.connection import Connection
from harness.conductor.stage import NotDone, Stage
from harness.model.scenario import OperationStep
from harness.model.wire import Exchange
from harness.support.files import Json


def earlier_calls(stage: Stage, number: int) -> dict[int, Json]:
    """The params of the scenario's last `number` calls, in order, by the indexes of their steps."""
    calls: dict[int, Json] = {}
    if number == 0:
        return calls
    for index, step in reversed(list(enumerate(stage.recording.steps))):
        # The current step may be a call that is still pending. It has no state after it yet.
        is_over = step.after is not None or step.status != "done"
        if not isinstance(step.spec, OperationStep) or step.lookup or not is_over:
            continue
        sent = _mapped_calls_of(stage.server, index)
        if len(sent) != 1 or not sent[0].tool:
            reason = f"{step.spec.op} is not one call here, so it cannot be made again"
            raise NotDone("unsupported", reason, final=False)
        params = sent[0].request["params"]
        calls[index] = {"name": params["name"], "arguments": params["arguments"]}
        if len(calls) == number:
            return dict(reversed(calls.items()))
    raise NotDone("blocked", f"there are not {number} earlier calls to make again")


def _mapped_calls_of(server: Connection, step: int) -> list[Exchange]:
    """The requests that the adapter made of one step, without any copies or pings."""
    exchanges = server.conversation.exchanges
    return [each for each in exchanges if each.line.step == step and each.line.part is not None]


def batch_values(calls: list[Json]) -> Json:
    """The values for the placeholders of a batch's mapping, from the params of its calls."""
    return {
        "calls": [{"tool": call["name"], "arguments": call["arguments"]} for call in calls],
        "call_arguments": [call["arguments"] for call in calls],
    }


def send_again(stage: Stage, server: Connection, number: int, label: str) -> list[Exchange]:
    """Make the last `number` calls again in one write, and wait for their replies."""
    calls = earlier_calls(stage, number)
    stage.observe(repeated=list(calls))
    requests = [server.message("tools/call", params) for params in calls.values()]
    sent = server.send(*requests, label=label)
    server.await_replies(sent)
    return sent
