"""Call a tool by its own name, with no adapter in between."""

from harness.conductor.probes.asking import listening
from harness.conductor.stage import Stage
from harness.model.scenario import ToolStep


def call_tool(stage: Stage, spec: ToolStep) -> None:
    """Record the call, and the state of tmux and of the twin after it."""
    expect = spec.expect
    params = {"name": spec.tool, "arguments": spec.arguments}
    exchange = listening(stage.server).call("tools/call", params, label="tool")
    stage.read_tmux()
    if expect.same_as:
        stage.step.plain = expect.same_as
        if exchange.succeeded:
            stage.tell_twin(expect.same_as)
    if refusal := stage.update_twin([]):
        stage.step.twin_refused = refusal
    if expect.tmux:
        stage.observe(printed=stage.sandbox.driver.tmux(words=expect.tmux))
