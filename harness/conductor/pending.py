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
        if action.feed or action.tmux or action.stop_tmux:
            # Checks hold the reply's time against this: it should follow, and soon.
            moment = server.sandbox.driver.clock(server=server.process)
            stage.step.observed.setdefault("events_at", []).append(moment)
        if action.feed is not None:
            # Nothing tells us that the wait has begun, so the mark is repeated until it ends.
            most = (
                int((seconds + limits.CALL_SECONDS) / _FEED_SECONDS)
                if action.feed.times is None
                else action.feed.times
            )
            for number in range(1, most + 1):
                direct.feed(stage, action.feed, range(number, number + 1), wait=False)
                if server.until(answered, _FEED_SECONDS) or server.ended:
                    break
        elif action.tmux:
            stage.tmux(*action.tmux)
        elif action.await_process is not None:
            wanted = action.await_process
            server.sandbox.driver.await_process(server=server.process, command=wanted)
            server.sandbox.driver.await_underway(server=server.process)
        elif action.stop_tmux:
            stage.note_command("tmux", "kill-server")
            server.sandbox.driver.stop_tmux()
        elif action.ping:
            server.barrier(label="ping-during-call", optional=True)
        elif action.repeat:
            send_again(stage, server, action.repeat, "ping-during-call")
        elif action.terminate:
            server.sandbox.driver.terminate(server=server.process)
            server.log.terminated = True
            server.until(lambda: False, limits.EXIT_SECONDS)
            server.kill()
        elif action.cancel:
            for exchange in pending:
                params = {"requestId": exchange.request["id"], "reason": "No longer needed."}
                server.notify("notifications/cancelled", params)
        elif action.close_stdin:
            server.stop()
