"""Play a whole scenario, step by step, into a recording."""

import re

from msgspec.structs import replace

from harness.conductor.connection import Connection
from harness.conductor.offered import offered_steps
from harness.conductor.player import KEEPER, Player, borrows_tmux
from harness.model.adapter import Surface
from harness.model.recording import CellKey, Recording
from harness.model.scenario import (
    Expect,
    OperationStep,
    ScenarioData,
    ScenarioStep,
    ServerStep,
    asks_the_server,
    operation_of,
)
from harness.model.state import configuration_in
from harness.model.stored import to_json
from harness.model.wire import dig, strings_in
from harness.sandbox.session import Sandbox
from harness.support.errors import ConformError

_RUNS_TMUX = re.compile(r"(?<![\w.-])tmux (?!wait-for)")


def play(
    sandbox: Sandbox,
    cell: CellKey,
    scenario: ScenarioData,
    surface: Surface,
    reused: Connection | None = None,
) -> tuple[Recording, Connection | None]:
    """The recording, and the server if it is fit for another scenario."""
    # What a program in a pane does to tmux, the twin cannot follow.
    with_twin = not any(_RUNS_TMUX.search(text) for text in _programs_of(scenario.steps))
    player = Player(sandbox, cell, scenario.settings, surface, reused, with_twin)
    try:
        _play_steps(player, scenario)
        player.finish()
    except ConformError as error:
        player.recording.trouble = str(error)
    player.stage.note_lost_time()
    server = player.stage.main or reused
    return player.recording, server if is_fit_for_more(player, server) else None


def is_fit_for_more(player: Player, server: Connection | None) -> bool:
    """Whether the server can serve another scenario, after `reset`."""
    if player.stopped or player.recording.trouble or not server:
        return False
    return server.usable and not _left_a_mark(player.recording)


def _programs_of(steps: list[ScenarioStep]) -> list[str]:
    """All that could end up as a command line in a pane."""
    return [
        text
        for step in steps
        for text in strings_in(to_json(replace(step, caption="", expect=Expect())))
    ]


def _play_steps(player: Player, scenario: ScenarioData) -> None:
    revision = player.recording.cell.protocol
    steps = [step for step in scenario.steps if revision in (step.revisions or [revision])]
    surface = player.stage.surface
    offered, reason = offered_steps(steps, surface, player.recording.cell.tmux)
    if scenario.settings.where_declared and not surface.conventions.get(
        scenario.settings.where_declared
    ):
        reason = f"the adapter does not declare {scenario.settings.where_declared}"
    if reason:
        calls = [step for step in steps if asks_the_server(step)]
        player.leave_out(calls[-1], "unsupported", reason)
        return
    steps = offered
    if scenario.settings.needs_no_tmux and borrows_tmux(player.stage.surface):
        player.play_step(ServerStep(server="start"))
        reason = "the server needs a running tmux, and this scenario is about having none"
        for step in steps:
            if isinstance(step, OperationStep):
                player.leave_out(step, "unsupported", reason)
        return
    for step in steps:
        player.play_step(step)


def reset(sandbox: Sandbox, surface: Surface) -> None:
    """Put tmux and the files back. A borrowed tmux is emptied, as its handles would not survive."""
    sandbox.driver.reset(keep_tmux=borrows_tmux(surface))
    if borrows_tmux(surface):
        keeper = ["new-session", "-d", "-s", KEEPER, "cat", ";", "kill-session", "-at", KEEPER]
        sandbox.driver.tmux(words=keeper)
        for name in sandbox.read_state().buffers:
            sandbox.driver.tmux(words=["delete-buffer", "-b", name])


def _left_a_mark(recording: Recording) -> bool:
    """Whether the cell left behind something that `reset` does not undo."""
    steps = recording.steps
    remembered = recording.surface.launch.not_reused_after
    if any(operation_of(step.spec) in remembered for step in steps):
        return True
    if any(dig(step.observed, "release", "released") is False for step in steps):
        return True
    words = {word for step in steps for command in step.commands for word in command}
    is_configured = any(configuration_in(state, "tmux") for state in recording.states[-1:])
    return borrows_tmux(recording.surface) and (is_configured or "kill-server" in words)
