"""Act while a call is pending: feed a pane, cancel, ping, close stdin, or disturb tmux."""

from harness.conductor import direct, disturbing
from harness.conductor.connection import Connection, all_answered
from harness.conductor.repeats import send_again
from harness.conductor.stage import Stage
from harness.model.scenario import Action, Feed
from harness.model.wire import Exchange
from harness.support import limits

_FEED_SECONDS = 0.3


def act_during(
    stage: Stage, actions: list[Action], pending: list[Exchange], seconds: float
) -> None:
    """Take the actions in turn. `seconds` is the call's own timeout."""
    server = stage.server
    driver = stage.sandbox.driver
    is_stalled = any(action.resume for action in actions)
    if is_stalled:
        driver.await_rest(server=server.process)
    else:
        driver.await_underway(server=server.process)
    for action in actions:
        if action.feed or action.tmux or action.stop_tmux:
            # Checks hold the reply's time against this: it should follow, and soon.
            stage.observe_another("events_at", driver.clock(server=server.process))
        if action.feed is not None:
            _feed_until_answered(stage, action.feed, pending, seconds)
        elif action.tmux:
            stage.tmux(*action.tmux)
        elif action.await_process is not None:
            driver.await_process(server=server.process, command=action.await_process)
            driver.await_underway(server=server.process)
        elif action.stop_tmux:
            stage.stop_tmux()
        elif action.resume:
            disturbing.resume(stage, pending)
            is_stalled = False
        elif action.await_reply:
            disturbing.await_reply(stage, action.await_reply * server.patience)
        elif action.ping and is_stalled:
            _ping_while_stalled(server)
        elif action.ping:
            server.barrier(label="ping-during-call", optional=True)
        elif action.repeat:
            send_again(stage, server, action.repeat, "ping-during-call")
        elif action.terminate:
            driver.terminate(server=server.process)
            server.log.terminated = True
            server.await_exit(limits.EXIT_SECONDS)
            server.kill()
        elif action.cancel:
            for exchange in pending:
                params = {"requestId": exchange.request["id"], "reason": "No longer needed."}
                server.notify("notifications/cancelled", params)
        elif action.close_stdin:
            server.stop()


def _ping_while_stalled(server: Connection) -> None:
    """A server that is stuck answers once tmux resumes, so we do not wait long for it here."""
    ping = server.request(server.trivial_method, label="ping-while-stalled")
    server.until(lambda: ping.response, limits.NOTICE_SECONDS * server.patience)


def _feed_until_answered(stage: Stage, feed: Feed, pending: list[Exchange], seconds: float) -> None:
    """Nothing tells us that a wait has begun, so its text is printed again until it ends."""
    server = stage.server
    most = feed.times or int((seconds + limits.CALL_SECONDS) / _FEED_SECONDS)
    for number in range(1, most + 1):
        direct.feed(stage, feed, range(number, number + 1), wait=False)
        if server.until(lambda: all_answered(pending), _FEED_SECONDS) or server.ended:
            return
