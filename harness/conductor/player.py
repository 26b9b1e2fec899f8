"""Play steps one at a time against a server, into a recording."""

from msgspec.structs import replace

from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import play_operation
from harness.conductor.probes import STARTS_ITS_OWN, find_probe
from harness.conductor.repeats import send_again
from harness.conductor.stage import NotDone, Stage
from harness.conductor.tool_step import call_tool
from harness.contract.variables import VARIABLE, fill_step
from harness.model.adapter import Surface
from harness.model.recording import CellKey, Recording, StepLog, StepStatus
from harness.model.scenario import (
    AttachStep,
    FeedStep,
    FileStep,
    OperationStep,
    ProbeStep,
    RestartStep,
    ScenarioSettings,
    ScenarioStep,
    ServerStep,
    TidyStep,
    TmuxStep,
    ToolStep,
    involves_the_server,
    starts_the_server,
)
from harness.model.stored import to_json
from harness.model.wire import strings_in
from harness.sandbox.session import Sandbox
from harness.support.files import Json
from harness.support.schemas import FORMAT

# For a server that borrows a running tmux, when the scenario has not started one.
BORROWED_SESSION = ["new-session", "-d", "-s", "docs", "cat"]
KEEPER = "between-scenarios"  # the session that keeps a borrowed tmux alive


def borrows_tmux(surface: Surface) -> bool:
    return surface.launch.borrows_tmux


def _lacks_an_earlier_result(spec: ScenarioStep, variables: Json) -> bool:
    """Whether a {{step.field}} has no value, so that its own text would be sent."""
    for text in strings_in(to_json(spec)):
        for name in VARIABLE.findall(text):
            if "." in name and name not in variables:
                return True
    return False


class Player:
    """Call `play_step` for each step, then `finish`. `recording` can be judged at any point."""

    def __init__(
        self,
        sandbox: Sandbox,
        cell: CellKey,
        settings: ScenarioSettings,
        surface: Surface,
        reused: Connection | None = None,
        with_twin: bool = True,
    ) -> None:
        self.recording = Recording(
            format=FORMAT,
            cell=cell,
            source="live",
            scenario=settings,
            surface=surface,
            places=sandbox.places,
            servers=[],
            states=[],
            steps=[],
        )
        if with_twin:
            self.recording.twin = []
        self.stage = Stage(sandbox, self.recording, reused)
        self.stopped: NotDone | None = None  # why no more steps can be played
        self._has_keeper = bool(reused) and borrows_tmux(surface)

    def play_step(self, spec: ScenarioStep) -> StepLog:
        """Play it, after starting the server or looking up an id if it needs that."""
        stage = self.stage
        if self.stopped:
            return self.leave_out(spec, self.stopped.status, self.stopped.reason)
        if self.recording.scenario.explored:
            stage.knowledge.follow(stage.state)
        variables = {**stage.sandbox.places, **stage.knowledge.variables()}
        if _lacks_an_earlier_result(spec, variables):
            reason = "an earlier call gave nothing to work on"
            if self.recording.scenario.steps_build_on_each_other:
                self.stopped = NotDone("blocked", reason)  # later steps build on this one
            return self.leave_out(spec, "blocked", reason)
        try:
            self._play(fill_step(spec, variables))
        except NotDone as why:
            self.stopped = why
            server_did_not_start = starts_the_server(stage.step.spec)
            if server_did_not_start and not starts_the_server(spec):
                return self.leave_out(spec, why.status, why.reason)
        return stage.step

    def leave_out(self, spec: ScenarioStep, status: StepStatus, reason: str) -> StepLog:
        step = self.stage.begin(spec)
        step.status = status
        step.reason = reason
        return step

    def finish(self) -> None:
        self.recording.step_count = len(self.recording.steps)
        for connection in self.stage.connections:
            connection.step = None
            # It shows that the server still answers, and flushes out a late duplicate reply.
            if connection.tools is not None and connection.usable:
                connection.barrier()
            connection.collect(0)

    def _play(self, spec: ScenarioStep) -> None:
        stage = self.stage
        probe = find_probe(spec.probe) if isinstance(spec, ProbeStep) else None
        if involves_the_server(spec):
            self._lend_tmux()
            starts_its_own = starts_the_server(spec) or (
                isinstance(spec, ProbeStep) and spec.probe in STARTS_ITS_OWN
            )
            if stage.main is None and not starts_its_own:
                self._play(ServerStep(server="start"))
        if isinstance(spec, OperationStep):
            play_operation(stage, spec)
            return
        step = stage.begin(spec)
        if involves_the_server(spec):
            stage.look_before()
        try:
            if isinstance(spec, ToolStep):
                call_tool(stage, spec)
                return
            if probe and isinstance(spec, ProbeStep):
                probe(stage, spec.options)
            elif isinstance(spec, TmuxStep):
                self._arrange(spec)
                return
            else:
                self._do(spec)
        except NotDone as why:
            step.status = why.status
            step.reason = why.reason
            if why.final:
                raise
        is_in_use = (
            starts_the_server(spec) and stage.main and stage.main.log.reused_after is not None
        )
        if is_in_use:  # nothing was started, so there is nothing new to see
            stage.keep_state()
            return
        stage.read_tmux()
        stage.update_twin([] if involves_the_server(spec) else "any")

    def _arrange(self, spec: TmuxStep) -> None:
        if self._has_keeper and spec.tmux[0] == "new-session" and not spec.decoy:
            self._has_keeper = False
            spec = replace(spec, then=["kill-session", "-t", f"={KEEPER}"])
        direct.arrange(self.stage, spec)

    def _lend_tmux(self) -> None:
        stage = self.stage
        just_ended = stage.recording.steps and isinstance(stage.step.spec, RestartStep)
        started = (stage.connections and not just_ended) or stage.state.rows
        if borrows_tmux(stage.surface) and (self._has_keeper or not started):
            self._play(TmuxStep(tmux=BORROWED_SESSION))

    def _do(self, spec: ScenarioStep) -> None:
        stage = self.stage
        if isinstance(spec, FeedStep):
            direct.feed(
                stage, spec.feed, range(1, (1 if spec.feed.times is None else spec.feed.times) + 1)
            )
        elif isinstance(spec, AttachStep):
            direct.attach(stage, spec.attach)
        elif isinstance(spec, FileStep):
            stage.sandbox.driver.write(path=spec.file.path, text=spec.file.text)
        elif isinstance(spec, TidyStep):
            direct.remove_new_panes(stage)
        elif isinstance(spec, RestartStep):
            stage.note_command("tmux", "kill-server")
            stage.sandbox.driver.stop_tmux()
            stage.knowledge.forget()
        elif isinstance(spec, ServerStep):
            self._do_with_server(spec)

    def _do_with_server(self, spec: ServerStep) -> None:
        stage = self.stage
        if spec.server == "start":
            inside = direct.variables_inside(stage, spec) if spec.inside else {}
            stage.start_main(spec.env | inside, spec.no_socket)
        elif spec.server == "stop":
            stage.server.stop()
            if spec.expect.releases:
                stage.observe(release=stage.await_orphans())
        else:  # a second instance comes and goes
            visitor = stage.open(stage.spawn())
            if spec.repeat:
                send_again(stage, visitor, spec.repeat, "visit")
            visitor.stop()
