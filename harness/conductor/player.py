"""Play steps one at a time against a server, into a recording."""

from msgspec.structs import replace

from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import play_operation
from harness.conductor.probes import find_probe
from harness.conductor.repeats import send_again
from harness.conductor.stage import NotDone, Stage
from harness.conductor.tool_step import call_tool
from harness.contract.variables import VARIABLE, fill_step
from harness.model.adapter import Surface
from harness.model.recording import CellKey, Recording, StepLog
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


def _lacks_an_earlier_result(spec: ScenarioStep, variables: Json) -> bool:
    """Whether a {{step.field}} has no value, so that its own text would be sent."""
    for text in strings_in(to_json(spec)):
        for name in VARIABLE.findall(text):
            if "." in name and name not in variables:
                return True
    return False


def _starts_a_server_itself(spec: ScenarioStep) -> bool:
    if isinstance(spec, ProbeStep):
        return find_probe(spec.probe).starts_its_own_server
    return starts_the_server(spec)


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
        # A borrowed tmux that has served another cell holds only the session KEEPER.
        self._has_keeper = reused is not None and surface.launch.borrows_tmux

    def play_step(self, spec: ScenarioStep) -> StepLog:
        """Play it, after starting the server or looking up an id if it needs that."""
        stage = self.stage
        settings = self.recording.scenario
        if self.stopped:
            return stage.leave_out(spec, self.stopped.status, self.stopped.reason)
        if settings.explored:
            stage.knowledge.follow(stage.state)
        variables = stage.sandbox.places | stage.knowledge.variables()
        if _lacks_an_earlier_result(spec, variables):
            reason = "an earlier call gave nothing to work on"
            if settings.steps_build_on_each_other:
                self.stopped = NotDone("blocked", reason)
            return stage.leave_out(spec, "blocked", reason)
        try:
            self._play(fill_step(spec, variables))
        except NotDone as why:
            self.stopped = why
            # If the start that we added for this step failed, the step is not yet on record.
            if starts_the_server(stage.step.spec) and not starts_the_server(spec):
                return stage.leave_out(spec, why.status, why.reason)
        return stage.step

    def listed_tools(self) -> dict[str, Json]:
        """The server's tools. It is started first, if no step has needed it yet."""
        if self.stage.main is None and not self.stopped:
            self.play_step(ServerStep(server="start"))
        if self.stage.main is None:
            return {}
        return self.stage.main.tools or {}

    def finish(self) -> None:
        """Complete the recording, after the last step. The servers are left running."""
        self.recording.step_count = len(self.recording.steps)
        for connection in self.stage.connections:
            connection.step = None
            # It shows that the server still answers, and flushes out a late duplicate reply.
            if connection.tools is not None and connection.usable:
                connection.barrier()
            connection.collect(0)

    def _play(self, spec: ScenarioStep) -> None:
        stage = self.stage
        if involves_the_server(spec):
            needs_main = not _starts_a_server_itself(spec)
            self._lend_tmux()
            if needs_main and stage.main is None:
                self._play(ServerStep(server="start"))
        if isinstance(spec, OperationStep):
            play_operation(stage, spec)  # it begins its step itself, after any listings
            return
        step = stage.begin(spec)
        if involves_the_server(spec):
            stage.look_before()
        try:
            # These two read tmux themselves, since they have more to do afterwards.
            if isinstance(spec, ToolStep):
                call_tool(stage, spec)
                return
            if isinstance(spec, TmuxStep):
                self._arrange(spec)
                return
            self._act(spec)
        except NotDone as why:
            step.status = why.status
            step.reason = why.reason
            if why.final:
                raise
        self._read_state_after(spec)

    def _read_state_after(self, spec: ScenarioStep) -> None:
        stage = self.stage
        is_reused = stage.main is not None and stage.main.log.reused_after is not None
        if starts_the_server(spec) and is_reused:
            stage.keep_state()  # nothing was started, so there is nothing new to see
        elif involves_the_server(spec):
            stage.read_tmux()
            stage.update_twin(may_end=[])  # so that a pane which the server ended is seen
        else:
            stage.look()

    def _arrange(self, spec: TmuxStep) -> None:
        # tmux exits with its last session, so KEEPER goes only once the scenario has made one.
        if self._has_keeper and spec.tmux[0] == "new-session" and not spec.decoy:
            self._has_keeper = False
            spec = replace(spec, then=["kill-session", "-t", f"={KEEPER}"])
        direct.arrange(self.stage, spec)

    def _lend_tmux(self) -> None:
        """Make a session for a server that needs a running tmux, if the scenario has made none."""
        stage = self.stage
        if not stage.surface.launch.borrows_tmux:
            return
        just_restarted = stage.recording.steps and isinstance(stage.step.spec, RestartStep)
        # If tmux has gone since the server started, and not by a restart, that is under test.
        had_one = stage.connections and not just_restarted
        if self._has_keeper or not (had_one or stage.state.rows):
            self._play(TmuxStep(tmux=BORROWED_SESSION))

    def _act(self, spec: ScenarioStep) -> None:
        stage = self.stage
        if isinstance(spec, ProbeStep):
            find_probe(spec.probe).run(stage, spec)
        elif isinstance(spec, ServerStep):
            self._start_or_stop(spec)
        elif isinstance(spec, FeedStep):
            times = spec.feed.times or 1
            direct.feed(stage, spec.feed, range(1, times + 1))
        elif isinstance(spec, AttachStep):
            direct.attach(stage, spec.attach)
        elif isinstance(spec, FileStep):
            file = spec.file
            stage.sandbox.driver.write(path=file.path, text=file.text, locked=file.locked)
        elif isinstance(spec, TidyStep):
            direct.remove_new_panes(stage)
        elif isinstance(spec, RestartStep):
            stage.stop_tmux()
            stage.knowledge.forget()
        else:
            raise AssertionError(f"nothing plays a {type(spec).__name__}")

    def _start_or_stop(self, spec: ServerStep) -> None:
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
