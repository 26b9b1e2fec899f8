"""Play steps one at a time against a server, into a recording."""

from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import play_operation
from harness.conductor.probes import STARTS_ITS_OWN, find_probe
from harness.conductor.repeats import send_again
from harness.conductor.stage import NotDone, Stage
from harness.conductor.tool_step import call_tool
from harness.contract.variables import VARIABLE, fill
from harness.model.adapter import Surface
from harness.model.recording import CellKey, Recording, StepLog, StepStatus
from harness.model.scenario import ScenarioSettings, ScenarioStep, involves_the_server
from harness.model.wire import strings_in
from harness.sandbox.session import Sandbox
from harness.support.files import Json
from harness.support.schemas import FORMAT

# For a server that borrows a running tmux, when the scenario has not started one.
BORROWED_SESSION = ["new-session", "-d", "-s", "docs", "cat"]
KEEPER = "between-scenarios"  # the session that keeps a borrowed tmux alive


def borrows_tmux(surface: Surface) -> bool:
    return surface["launch"].get("borrows_tmux", False)


def _lacks_an_earlier_result(spec: ScenarioStep, variables: Json) -> bool:
    """Whether a {{step.field}} has no value, so that its own text would be sent."""
    for text in strings_in(spec):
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
            self.recording["twin"] = []
        self.stage = Stage(sandbox, self.recording, reused)
        self.stopped: NotDone | None = None  # why no more steps can be played
        self._has_keeper = bool(reused) and borrows_tmux(surface)

    def play_step(self, spec: ScenarioStep) -> StepLog:
        """Play it, after starting the server or looking up an id if it needs that."""
        stage = self.stage
        if self.stopped:
            return self.leave_out(spec, self.stopped.status, self.stopped.reason)
        if self.recording["scenario"].get("explored"):
            stage.knowledge.follow(stage.state)
        variables = {**stage.sandbox.places, **stage.knowledge.variables()}
        if _lacks_an_earlier_result(spec, variables):
            reason = "an earlier call gave nothing to work on"
            if not self.recording["scenario"].get("independent"):
                self.stopped = NotDone("blocked", reason)  # later steps build on this one
            return self.leave_out(spec, "blocked", reason)
        try:
            self._play(fill(spec, variables))
        except NotDone as why:
            self.stopped = why
            server_did_not_start = stage.step["spec"].get("server") == "start"
            if server_did_not_start and spec.get("server") != "start":
                return self.leave_out(spec, why.status, why.reason)
        return stage.step

    def leave_out(self, spec: ScenarioStep, status: StepStatus, reason: str) -> StepLog:
        step = self.stage.begin(spec)
        step.update({"status": status, "reason": reason})
        return step

    def finish(self) -> None:
        self.recording["step_count"] = len(self.recording["steps"])
        for connection in self.stage.connections:
            connection.step = None
            # It shows that the server still answers, and flushes out a late duplicate reply.
            if connection.tools is not None and connection.usable:
                connection.barrier()
            connection.collect(0)

    def _play(self, spec: ScenarioStep) -> None:
        stage = self.stage
        probe = find_probe(spec["probe"]) if "probe" in spec else None
        if involves_the_server(spec):
            self._lend_tmux()
            starts_its_own = spec.get("probe") in STARTS_ITS_OWN or spec.get("server") == "start"
            if stage.main is None and not starts_its_own:
                self._play({"server": "start"})
        if "op" in spec:
            play_operation(stage, spec)
            return
        step = stage.begin(spec)
        if involves_the_server(spec):
            stage.look_before()
        try:
            if "tool" in spec:
                call_tool(stage, spec)
                return
            if probe:
                probe(stage, spec.get("with", {}))
            elif "tmux" in spec:
                self._arrange(spec)
                return
            else:
                self._do(spec)
        except NotDone as why:
            step.update({"status": why.status, "reason": why.reason})
            if why.final:
                raise
        is_in_use = (
            spec.get("server") == "start" and stage.main and "reused_after" in stage.main.log
        )
        if is_in_use:  # nothing was started, so there is nothing new to see
            stage.keep_state()
            return
        stage.read_tmux()
        stage.update_twin([] if involves_the_server(spec) else "any")

    def _arrange(self, spec: ScenarioStep) -> None:
        if self._has_keeper and spec["tmux"][0] == "new-session" and not spec.get("decoy"):
            self._has_keeper = False
            spec = {**spec, "then": ["kill-session", "-t", f"={KEEPER}"]}
        direct.arrange(self.stage, spec)

    def _lend_tmux(self) -> None:
        stage = self.stage
        just_ended = stage.recording["steps"] and "restart_tmux" in stage.step["spec"]
        started = (stage.connections and not just_ended) or stage.state["rows"]
        if borrows_tmux(stage.surface) and (self._has_keeper or not started):
            self._play({"tmux": BORROWED_SESSION})

    def _do(self, spec: ScenarioStep) -> None:
        stage = self.stage
        if "feed" in spec:
            direct.feed(stage, spec["feed"], range(1, spec["feed"].get("times", 1) + 1))
        elif "attach" in spec:
            direct.attach(stage, spec["attach"])
        elif "file" in spec:
            stage.sandbox.driver.write(**spec["file"])
        elif "tidy" in spec:
            direct.remove_new_panes(stage)
        elif "restart_tmux" in spec:
            stage.note_command("tmux", "kill-server")
            stage.sandbox.driver.stop_tmux()
            stage.knowledge.forget()
        elif spec["server"] == "start":
            inside = direct.variables_inside(stage, spec) if "inside" in spec else {}
            stage.start_main(spec.get("env", {}) | inside, spec.get("no_socket", False))
        elif spec["server"] == "stop":
            stage.server.stop()
            if spec.get("expect", {}).get("releases"):
                stage.observe(release=stage.await_orphans())
        else:  # a second instance comes and goes
            visitor = stage.open(stage.spawn())
            if "repeat" in spec:
                send_again(stage, visitor, spec["repeat"], "visit")
            visitor.stop()
