"""Make earlier calls again: in a batch, all at once, during a wait, or on a second server."""

from harness.conductor.connection import Connection
from harness.conductor.stage import NotDone, Stage
from harness.model.scenario import OperationStep
from harness.model.wire import Exchange
from harness.support.files import Json


def earlier_calls(stage: Stage, number: int) -> dict[int, Json]:
    """The params of the scenario's last calls that are over, by the index of their steps."""
    calls = {}
    for index, step in reversed(list(enumerate(stage.recording.steps))):
        is_over = step.after is not None or step.status != "done"
        if not isinstance(step.spec, OperationStep) or step.lookup or not is_over:
            continue
        sent = stage.server.conversation.exchanges
        sent = [each for each in sent if each.line.step == index and each.line.part is not None]
        if len(sent) != 1:
            reason = f"{step.spec.op} is not one call here, so it cannot be made again"
            raise NotDone("unsupported", reason, final=False)
        calls[index] = {key: sent[0].request["params"][key] for key in ("name", "arguments")}
        if len(calls) == number:
            return dict(reversed(calls.items()))
    raise NotDone("blocked", f"there are not {number} earlier calls to make again")


def batch_values(calls: dict[int, Json]) -> Json:
    """The placeholders of a batch's mapping."""
    return {
        "calls": [{"tool": c["name"], "arguments": c["arguments"]} for c in calls.values()],
        "call_arguments": [call["arguments"] for call in calls.values()],
    }


def send_again(stage: Stage, server: Connection, number: int, label: str) -> list[Exchange]:
    """Send them in one write, and wait for the replies."""
    calls = earlier_calls(stage, number)
    stage.observe(repeated=list(calls))
    requests = [server.message("tools/call", params) for params in calls.values()]
    sent = server.send(*requests, label=label)
    server.await_replies(sent)
    return sent
