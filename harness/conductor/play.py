"""Play a whole scenario, step by step, into a recording."""

from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import play_operation
from harness.conductor.probes import STARTS_ITS_OWN, find_probe
from harness.conductor.stage import NotDone, Stage
from harness.contract.scenarios import fill
from harness.model.recording import CellKey, Recording
from harness.model.wire import dig
from harness.sandbox.session import Sandbox
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.schemas import FORMAT

# For a server that borrows a running tmux, when the scenario has not started one.
BORROWED_SESSION = ["new-session", "-d", "-s", "docs", "cat"]
_KEEPER = "between-scenarios"


def play(
    sandbox: Sandbox, cell: CellKey, scenario: Json, surface: Json, reused: Connection | None = None
) -> tuple[Recording, Connection | None]:
    """The recording, and the server if it is fit for another scenario."""
    recording = Recording(
        format=FORMAT,
        cell=cell,
        source="live",
        scenario={key: value for key, value in scenario.items() if key != "steps"},
        surface=surface,
        places=sandbox.places,
        servers=[],
        states=[],
        steps=[],
    )
    stage = Stage(sandbox, recording, reused)
    try:
        finished = _Player(stage, keeps_tmux=bool(reused) and _borrows(surface)).play(scenario)
    except ConformError as error:
        recording["trouble"] = str(error)
        return recording, None
    fit = finished and stage.main is not None and stage.main.usable and not _left_a_mark(recording)
    return recording, stage.main if fit else None


def reset(sandbox: Sandbox, surface: Json) -> None:
    """Put tmux and the files back. A borrowed tmux is emptied, as its handles would not survive."""
    sandbox.ask("reset", keep_tmux=_borrows(surface))
    if _borrows(surface):
        keeper = ["new-session", "-d", "-s", _KEEPER, "cat", ";", "kill-session", "-at", _KEEPER]
        sandbox.ask("tmux", words=keeper)
        for name in sandbox.ask("state")["buffers"]:
            sandbox.ask("tmux", words=["delete-buffer", "-b", name])


def _left_a_mark(recording: Recording) -> bool:
    """Whether the cell left behind something that `reset` does not undo."""
    steps = recording["steps"]
    if any(dig(step, "observed", "release", "released") is False for step in steps):
        return True
    words = {word for step in steps for command in step.get("commands", []) for word in command}
    return _borrows(recording["surface"]) and bool(words & {"-g", "-gw", "kill-server"})


def _borrows(surface: Json) -> bool:
    return bool(surface["launch"].get("borrows_tmux"))


class _Player:
    def __init__(self, stage: Stage, keeps_tmux: bool) -> None:
        self.stage = stage
        self.has_keeper = keeps_tmux

    def play(self, scenario: Json) -> bool:
        """Whether every step had its turn."""
        stage = self.stage
        revision = stage.recording["cell"]["protocol"]
        specs = [
            each for each in scenario["steps"] if revision in each.get("revisions", [revision])
        ]
        left_out: list[Json] = []
        if scenario.get("needs_no_tmux") and _borrows(stage.surface):
            specs, left_out = [{"server": "start"}], [spec for spec in specs if "op" in spec]
        finished = True
        for index, spec in enumerate(specs):
            try:
                self._play_step(fill(spec, {**stage.sandbox.places, **stage.knowledge.variables()}))
            except NotDone as why:
                self._give_up(spec, specs[index + 1 :], why)
                finished = False
                break
        for spec in left_out:
            reason = "the server needs a running tmux, and this scenario is about having none"
            stage.begin(spec).update({"status": "unsupported", "reason": reason})
        for connection in stage.connections:
            connection.step = None
            # It shows that the server still answers, and flushes out a late duplicate reply.
            if connection.tools is not None and connection.usable:
                connection.barrier()
            connection.collect(0)
        return finished

    def _give_up(self, current: Json, later: list[Json], why: NotDone) -> None:
        never_began = self.stage.step["spec"].get("server") == "start" != current.get("server")
        for spec in [current, *later] if never_began else later:
            self.stage.begin(spec).update({"status": why.status, "reason": why.reason})

    def _play_step(self, spec: Json) -> None:
        stage = self.stage
        probe = find_probe(spec["probe"]) if "probe" in spec else None
        if spec.keys() & {"op", "probe", "server"}:
            self._lend_tmux()
            if (
                stage.main is None
                and spec.get("probe") not in STARTS_ITS_OWN
                and spec.get("server") != "start"
            ):
                self._play_step({"server": "start"})
        if "op" in spec:
            play_operation(stage, spec)
            return
        step = stage.begin(spec)
        try:
            if probe:
                if "before" not in step:
                    stage.look()
                    step["before"] = step["after"]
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
        stage.look()

    def _arrange(self, spec: Json) -> None:
        if self.has_keeper and spec["tmux"][0] == "new-session" and not spec.get("decoy"):
            self.has_keeper = False
            spec = {**spec, "then": ["kill-session", "-t", f"={_KEEPER}"]}
        direct.arrange(self.stage, spec)

    def _lend_tmux(self) -> None:
        stage = self.stage
        just_ended = stage.recording["steps"] and "restart_tmux" in stage.step["spec"]
        started = (stage.connections and not just_ended) or stage.state["rows"]
        if _borrows(stage.surface) and (self.has_keeper or not started):
            self._play_step({"tmux": BORROWED_SESSION})

    def _do(self, spec: Json) -> None:
        stage = self.stage
        if "feed" in spec:
            direct.feed(stage, spec["feed"], range(1, spec["feed"].get("times", 1) + 1))
        elif "file" in spec:
            stage.sandbox.ask("write", **spec["file"])
        elif "restart_tmux" in spec:
            stage.note_command("tmux", "kill-server")
            stage.sandbox.ask("stop_tmux")
            stage.knowledge.forget()
        elif spec["server"] == "start":
            stage.start_main()
        elif spec["server"] == "stop":
            stage.server.stop()
            if dig(spec, "expect", "releases"):
                stage.observe(release=stage.await_orphans())
        else:  # a second instance comes and goes
            stage.open(stage.spawn()).stop()
