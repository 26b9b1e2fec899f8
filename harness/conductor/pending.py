"""Act while a call is pending: feed a pane, cancel, ping, close stdin, or disturb tmux."""

from harness.conductor import direct
from harness.conductor.repeats import send_again
from harness.conductor.stage import Stage
from harness.model.scenario import Action
from harness.model.wire import Exchange
from harness.support import limits

_FEED_SECONDS = 0.3


def act_during(
    stage: Stage, actions: list[Action], pending: list[Exchange], seconds: float
) -> None:
    """`seconds` is the call's own timeout."""
    server = stage.server

    def answered() -> bool:
        return all(exchange.response is not None for exchange in pending)

    server.sandbox.driver.await_underway(server=server.process)
    for action in actions:
        if action.keys() & {"feed", "tmux", "stop_tmux"}:
            # Checks hold the reply's time against this: it should follow, and soon.
            moment = server.sandbox.driver.clock(server=server.process)
            stage.step.setdefault("observed", {}).setdefault("events_at", []).append(moment)
        if "feed" in action:
            # Nothing tells us that the wait has begun, so the mark is repeated until it ends.
            most = action["feed"].get("times", int((seconds + limits.CALL_SECONDS) / _FEED_SECONDS))
            for number in range(1, most + 1):
                direct.feed(stage, action["feed"], range(number, number + 1), wait=False)
                if server.until(answered, _FEED_SECONDS) or server.ended:
                    break
        elif "tmux" in action:
            stage.tmux(*action["tmux"])
        elif "await_process" in action:
            wanted = action["await_process"]
            server.sandbox.driver.await_process(server=server.process, command=wanted)
            server.sandbox.driver.await_underway(server=server.process)
        elif "stop_tmux" in action:
            stage.note_command("tmux", "kill-server")
            server.sandbox.driver.stop_tmux()
        elif "ping" in action:
            server.barrier(label="ping-during-call", optional=True)
        elif "repeat" in action:
            send_again(stage, server, action["repeat"], "ping-during-call")
        elif "terminate" in action:
            server.sandbox.driver.terminate(server=server.process)
            server.log["terminated"] = True
            server.until(lambda: False, limits.EXIT_SECONDS)
            server.kill()
        elif "cancel" in action:
            for exchange in pending:
                params = {"requestId": exchange.request["id"], "reason": "No longer needed."}
                server.notify("notifications/cancelled", params)
        elif "close_stdin" in action:
            server.stop()
