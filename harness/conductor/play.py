"""Play a whole scenario, step by step, into a recording."""

from harness.adapters.schema_choices import NoSuchCall, depends_on_the_schema, settled
from harness.adapters.support import why_unsupported
from harness.conductor.connection import Connection
from harness.conductor.offered import Offer
from harness.conductor.player import KEEPER, Player
from harness.conductor.twin_choice import has_twin
from harness.model.adapter import Surface
from harness.model.recording import CellKey, Recording
from harness.model.scenario import (
    OperationStep,
    ScenarioData,
    ScenarioStep,
    ServerStep,
    asks_the_server,
    operation_of,
)
from harness.model.state import configuration_in
from harness.model.wire import dig
from harness.sandbox.session import Sandbox
from harness.support.errors import ConformError


def play(
    sandbox: Sandbox,
    cell: CellKey,
    scenario: ScenarioData,
    surface: Surface,
    reused: Connection | None = None,
) -> tuple[Recording, Connection | None]:
    """The recording, and the server if it is fit for another scenario."""
    player = Player(sandbox, cell, scenario.settings, surface, reused, has_twin(scenario))
    try:
        _play_steps(player, scenario)
        player.finish()
    except ConformError as error:
        player.recording.trouble = str(error)
    player.stage.note_lost_time()
    server = player.stage.main or reused
    if not is_fit_for_more(player, server):
        server = None
    return player.recording, server


def _play_steps(player: Player, scenario: ScenarioData) -> None:
    """Play those that are for this revision and this port, or record why there are none."""
    stage = player.stage
    cell = player.recording.cell
    settings = scenario.settings
    steps = []
    for step in scenario.steps:
        if not step.revisions or cell.protocol in step.revisions:
            steps.append(step)

    offer = Offer(steps, stage.surface, cell.tmux)
    reason = offer.why_no_call
    if settings.where_declared and not stage.surface.conventions.get(settings.where_declared):
        reason = f"the adapter does not declare {settings.where_declared}"
    if reason:
        # One step that is unsupported makes the cell so. The last call is the one it is about.
        calls = [step for step in steps if asks_the_server(step) and not step.aside]
        stage.leave_out((calls or steps)[-1], "unsupported", reason)
        return

    if settings.needs_no_tmux and stage.surface.launch.borrows_tmux:
        player.play_step(ServerStep(server="start"))
        reason = "the server needs a running tmux, and this scenario is about having none"
        for step in offer.steps:
            if isinstance(step, OperationStep):
                stage.leave_out(step, "unsupported", reason)
        return

    _play_in_groups(player, offer)


def _play_in_groups(player: Player, offer: Offer) -> None:
    """Settle all the calls of a group by their tools' schemas, before any step of it is played."""
    for group in _groups_of(offer.steps):
        if not offer.has(group[0]) or _comes_too_late(group, player.recording):
            continue
        try:
            ready = [_settled(player, step) for step in group]
        except NoSuchCall as why:
            call = next(step for step in group if isinstance(step, OperationStep))
            if call.if_offered:
                offer.rule_out(call, str(why))
            else:
                player.stage.leave_out(call, "unsupported", str(why))
            continue
        for step in ready:
            player.play_step(step)
    if offer.why_no_call and offer.last_ruled_out:
        call, reason = offer.last_ruled_out
        player.stage.leave_out(call, "unsupported", reason)


def _comes_too_late(group: list[ScenarioStep], recording: Recording) -> bool:
    """Whether the group disturbs its call later than a point that the last such call never met."""
    call = group[-1]
    if not isinstance(call, OperationStep) or not call.if_offered or not call.disturb:
        return False
    for step in reversed(recording.steps):
        if isinstance(step.spec, OperationStep) and step.spec.disturb:
            is_later = (call.disturb.after or 0) > (step.spec.disturb.after or 0)
            return is_later and "disturbed_at" not in step.observed
    return False


def _groups_of(steps: list[ScenarioStep]) -> list[list[ScenarioStep]]:
    """Neighbours with the same `if_offered` label go together. Any other step stands alone."""
    groups: list[list[ScenarioStep]] = []
    for step in steps:
        if step.if_offered and groups and groups[-1][0].if_offered == step.if_offered:
            groups[-1].append(step)
        else:
            groups.append([step])
    return groups


def _settled(player: Player, step: ScenarioStep) -> ScenarioStep:
    if not isinstance(step, OperationStep) or not depends_on_the_schema(step):
        return step
    stage = player.stage
    if why_unsupported(stage.surface, step.op, step.args, player.recording.cell.tmux):
        return step  # playing it records that
    tools = player.listed_tools()
    if player.stopped:
        return step  # playing it records that it is blocked
    return settled(step, stage.surface, tools)


def is_fit_for_more(player: Player, server: Connection | None) -> bool:
    """Whether the server can serve another scenario, after `reset`."""
    if player.stopped or player.recording.trouble or not server:
        return False
    return server.usable and not _outlasts_a_reset(player.recording)


def reset(sandbox: Sandbox, surface: Surface) -> None:
    """Put tmux and the files back as they were before the first scenario."""
    sandbox.driver.reset(keep_tmux=surface.launch.borrows_tmux)
    if not surface.launch.borrows_tmux:
        return
    # A borrowed tmux is emptied and not ended, since the server's handles would not survive that.
    keeper = ["new-session", "-d", "-s", KEEPER, "cat", ";", "kill-session", "-at", KEEPER]
    sandbox.driver.tmux(words=keeper)
    for name in sandbox.read_state().buffers:
        sandbox.driver.tmux(words=["delete-buffer", "-b", name])


def _outlasts_a_reset(recording: Recording) -> bool:
    """Whether the cell left behind something that `reset` does not undo."""
    launch = recording.surface.launch
    for step in recording.steps:
        if step.status == "done" and operation_of(step.spec) in launch.not_reused_after:
            return True
        if dig(step.observed, "release", "released") is False:
            return True
    return launch.borrows_tmux and _changed_tmux_itself(recording)


def _changed_tmux_itself(recording: Recording) -> bool:
    """Whether the cell ended tmux, or changed one of its global settings."""
    for step in recording.steps:
        if any("kill-server" in command for command in step.commands):
            return True
    return bool(recording.states and configuration_in(recording.states[-1], "tmux"))
