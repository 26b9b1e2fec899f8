"""Disturb a call at an exact point: after a given number of the server's tmux commands."""

from harness.conductor import direct
from harness.conductor.connection import all_answered
from harness.conductor.stage import Stage
from harness.contract.operations import operations
from harness.contract.plain import plain_form
from harness.contract.rejection import start_rejecting, stop_rejecting
from harness.model.scenario import Action, Disturbance, operation_of
from harness.model.wire import Exchange

COMPARED_WITH_PLAIN = ("read.exact", "server.facts", "completion.true")  # need what tmux prints
_MOST_COMMANDS = 30  # to look through for a point's command, since a server may poll for ever


def before_the_request(stage: Stage, disturbance: Disturbance) -> None:
    """Call it just before the request is sent."""
    if disturbance.rejects:
        stage.sandbox.driver.tmux(words=start_rejecting(disturbance.at))
        stage.observe(disturbed_at=_now(stage))
    elif disturbance.after == 0:
        _disturb(stage, disturbance, turn=0)
    elif disturbance.after is not None or disturbance.at:
        stage.sandbox.driver.stall_tmux()  # or the first commands would slip by uncounted


def after_the_request(stage: Stage, disturbance: Disturbance, pending: list[Exchange]) -> None:
    """Let the call run up to the disturbance's point, and disturb it there if it gets so far."""
    driver = stage.sandbox.driver
    if disturbance.rejects:
        return
    if disturbance.at:
        if _run_up_to(stage, disturbance.at, pending):
            _disturb(stage, disturbance, turn=0)
            driver.release_server()
        else:
            driver.release_all()
        return
    if disturbance.after is None:
        _await_a_waiting_call(stage, disturbance)
        if not all_answered(pending):
            driver.hold_server_asleep()
            _disturb(stage, disturbance, turn=0)
            driver.release_server()
        return
    for passed in range(1, disturbance.after + 1):
        if _next_command(stage, pending) is None:
            driver.release_all()
            return
        driver.hold_server()  # and tmux does the command
        is_the_last = passed == disturbance.after
        if is_the_last or disturbance.each:
            _disturb(stage, disturbance, turn=passed - 1 if disturbance.each else 0)
        if not is_the_last:
            driver.stall_tmux()
        driver.release_server()


def after_the_reply(stage: Stage, disturbance: Disturbance) -> None:
    if disturbance.rejects:
        stage.sandbox.driver.tmux(words=stop_rejecting(disturbance.at))


def _await_a_waiting_call(stage: Stage, disturbance: Disturbance) -> None:
    server = stage.server
    stage.sandbox.driver.await_underway(server=server.process)
    if any(action.detach for action in disturbance.actions):
        stage.sandbox.driver.await_control_client()
    await_reply(stage, disturbance.seconds)
    server.collect(0)


def _next_command(stage: Stage, pending: list[Exchange]) -> list[str] | None:
    """The command lines for which the server waits on a stalled tmux. None if the call is over."""
    server = stage.server
    while not all_answered(pending) and not server.ended:
        command_lines = stage.sandbox.driver.await_command(server=server.process)
        if command_lines is not None:
            return command_lines
        server.collect(0)  # its reply, or a notification
    return None


def _run_up_to(stage: Stage, names: list[str], pending: list[Exchange]) -> bool:
    """Let tmux do the server's commands until one of those names is waiting. False if none came."""
    driver = stage.sandbox.driver
    for passed in range(_MOST_COMMANDS):
        command_lines = _next_command(stage, pending)
        if command_lines is None:
            break
        if any(name in " ".join(command_lines) for name in names):
            stage.observe(commands_passed=passed)
            return True
        driver.hold_server()
        driver.stall_tmux()
        driver.release_server()
    return False


def _disturb(stage: Stage, disturbance: Disturbance, turn: int) -> None:
    """Take the actions, and note tmux on both sides of them. `turn` counts the earlier times."""
    # With a command under way, tmux is stalled and cannot be read.
    is_stalled = any(action.stall or action.fail_command for action in disturbance.actions)
    changes_tmux = not is_stalled and not disturbance.at
    if changes_tmux and turn == 0:
        stage.observe(before_change=stage.note_passing_state())
        _note_what_tmux_prints(stage)
    for action in disturbance.actions:
        _act(stage, action, turn)
    if changes_tmux:
        stage.observe(after_change=stage.note_passing_state())
    stage.observe(disturbed_at=_now(stage))
    for action in disturbance.actions:
        if action.await_reply:  # the server is held, so this only lets its time run out
            await_reply(stage, action.await_reply)


def _now(stage: Stage) -> float:
    return stage.sandbox.driver.clock(server=stage.server.process)


def await_reply(stage: Stage, seconds: float) -> None:
    """Wait for the reply to the step's call, until that many seconds have passed since it went."""
    server = stage.server
    call = [each for each in server.conversation.exchanges if each.line.part is not None][-1]
    passed = _now(stage) - (call.line.at or 0)
    server.until(lambda: call.response, seconds - passed)


def _note_what_tmux_prints(stage: Stage) -> None:
    operation = operations()[operation_of(stage.step.spec)]
    if operation.clause in COMPARED_WITH_PLAIN:
        words = plain_form(operation, stage.step.args)
        stage.observe(printed_before_change=stage.sandbox.driver.tmux(words=words))


def _act(stage: Stage, action: Action, turn: int) -> None:
    driver = stage.sandbox.driver
    if action.feed is not None:
        times = action.feed.times or 1
        direct.feed(stage, action.feed, range(turn * times + 1, (turn + 1) * times + 1))
    elif action.tmux:
        # The call may have removed the command's target by now. The twin is told later, once it
        # is known whether the call or this came first.
        stage.note_command("tmux", *action.tmux)
        driver.tmux(words=action.tmux)
    elif action.stop_tmux:
        stage.stop_tmux()
    elif action.stall:
        driver.stall_tmux()
    elif action.detach:
        stage.observe(clients_lost=driver.detach_control_clients())
    elif action.fail_command:
        stage.observe(clients_lost=driver.fail_next_command(server=stage.server.process))
    elif action.close_stdin:
        stage.server.close_stdin()


def resume(stage: Stage, pending: list[Exchange]) -> None:
    """End a stall. For a call that is over, note first what tmux had been given by then."""
    server = stage.server
    driver = stage.sandbox.driver
    is_cancelled = any(each.cancelled_at is not None for each in pending)
    driver.await_rest(server=server.process)
    operation = operations()[operation_of(stage.step.spec)]
    is_timed = "timeout" in operation.argument_schemas and not operation.is_batch
    if is_cancelled and is_timed:
        stage.observe(let_go=driver.await_no_new_clients())
    stage.observe(resumed_at=_now(stage))
    server.collect(0)
    if is_cancelled or all_answered(pending):
        driver.hold_server()
        stage.observe(when_given_up=stage.note_passing_state())
        driver.release_all()
        driver.await_rest(server=server.process)
    driver.release_all()
