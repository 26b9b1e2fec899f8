"""Do things in tmux without the server: arrangements, and operations that a port lacks."""

from harness.conductor.knowledge import Named, links_of, links_of_new_row
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import Operation
from harness.contract.plain import plain_form
from harness.contract.variables import fill
from harness.model.scenario import Feed, ServerStep, TmuxStep
from harness.model.state import PaneRow, new_ids
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json

# A repeated command is sent in batches: tmux refuses a command line of over about 16 kB.
_COMMANDS_PER_CLIENT = 50


def arrange(stage: Stage, spec: TmuxStep) -> None:
    """Play a `tmux` step, and give its names to what it made."""
    before = stage.state
    commands = [fill(spec.tmux, {"n": str(n)}) for n in range(1, spec.times + 1)]
    for start in range(0, len(commands), _COMMANDS_PER_CLIENT):
        words: list[str] = []
        for command in commands[start : start + _COMMANDS_PER_CLIENT]:
            if words:
                words.append(";")
            words += command
        stage.tmux(*words, socket=_socket_of(spec), may_fail=spec.may_fail)
    if spec.then:  # the harness's own tidying, which is no part of the scenario
        stage.sandbox.driver.tmux(words=spec.then)
    made = links_of_new_row(before, stage.look())
    if spec.until is not None:
        _await_text(stage, made.get("pane", ""), spec.until)
        stage.look()
    name_from_tmux(stage, spec.name, made)
    for name, target in spec.names.items():
        name_from_tmux(stage, name, links_of(_row_at(stage, target)))


def _socket_of(spec: TmuxStep | ServerStep) -> str:
    return "decoy" if spec.decoy else "main"


def _row_at(stage: Stage, target: str) -> PaneRow:
    """The pane that tmux finds for a target."""
    words = ["display-message", "-p", "-t", target, "#{pane_id} #{session_id}"]
    found = stage.sandbox.driver.tmux(words=words)["stdout"].split()
    for row in stage.state.rows:
        if [row.pane, row.session] == found:
            return row
    raise SandboxError(f"tmux has no pane at {target!r}.", "Check the step's `names`.")


def remove_new_panes(stage: Stage) -> None:
    """Remove what the step before this one made, so that the next call has room."""
    earlier_steps = stage.recording.steps[:-1]
    if not earlier_steps or earlier_steps[-1].before is None:
        return
    before = stage.recording.states[earlier_steps[-1].before]
    for pane in new_ids(before, stage.state, "pane"):
        stage.tmux("kill-pane", "-t", pane)


def variables_inside(stage: Stage, spec: ServerStep) -> dict[str, str]:
    """What tmux gives to a program in that pane, or in the decoy's pane of the same id."""
    row = pane_named(stage, spec.inside)
    words = ["display-message", "-p", "#{socket_path},#{pid}"]
    server = stage.sandbox.driver.tmux(words=words, socket=_socket_of(spec))["stdout"].strip()
    return {"TMUX": f"{server},{row.session[1:]}", "TMUX_PANE": row.pane}


def name_from_tmux(stage: Stage, name: str, made: Json) -> None:
    """Let `name` stand for a thing that we saw in tmux ourselves, as if a reply had given it."""
    if name and made:
        stage.knowledge.names[name] = Named(dict(made))
        stage.knowledge.learn(made)


def _await_text(stage: Stage, pane: str, text: str) -> None:
    if not stage.sandbox.driver.await_text(pane=pane, text=text):
        raise SandboxError(f"Pane {pane} never showed {text!r}.", "Check the scenario's step.")


def pane_named(stage: Stage, name: str) -> PaneRow:
    """The pane that a step's name stands for. Raises NotDone if tmux no longer has it."""
    row = stage.row_of(stage.knowledge.id_in_tmux(name, "pane") or "")
    if row is None:
        raise NotDone("blocked", f"tmux has no pane for {name!r}")
    return row


def feed(stage: Stage, spec: Feed, numbers: range, wait: bool = True) -> None:
    """Print the text in a pane, once for each number. With `wait`, until tmux has drawn it."""
    row = pane_named(stage, spec.pane)
    if row.dead and stage.recording.scenario.skips_feeding_dead_panes:
        return  # a generated call is still made, on the text that is there
    text = "".join(str(fill(spec.text, {"n": str(n)})) for n in numbers)
    assert row.tty is not None, "a live state has every field"
    is_drawn = stage.sandbox.driver.feed(
        pane=row.pane,
        tty=row.tty,
        text=text,
        wait=wait,
        byte_by_byte=spec.byte_by_byte,
    )
    if not is_drawn:
        stage.observe(stalled=row.pane)
        raise NotDone("blocked", "tmux stopped reading a pane")
    stage.observe_another("fed", [row.pane, text])


def attach(stage: Stage, name: str) -> None:
    """Attach a client with a terminal, as a user would, to the session of a named step."""
    session = pane_named(stage, name).session
    stage.note_command("tmux", "attach-session", "-t", session)
    stage.sandbox.driver.attach(session=session)
    stage.tell_twin([])  # so that it is read again


def stand_in_for(stage: Stage, operation: Operation, args: Json) -> None:
    """Have the effect that the operation would have had, so that later steps can be judged."""
    words = plain_form(operation, args)
    is_left_running = stage.step.spec.expect.timed_out or "until" in args
    row = stage.row_of(args.get("pane", ""))
    if operation.clause == "run.output" and row and not is_left_running:
        _run_to_its_end(stage, words, row, args.get("timeout", limits.TMUX_SECONDS))
    else:
        stage.tmux(*words)
    if "until" in args:
        _await_text(stage, args["pane"], args["until"])


def _run_to_its_end(stage: Stage, words: list[str], row: PaneRow, seconds: float) -> None:
    """Type a command, and wait until the shell has the pane again.

    A command that sleeps looks at rest, and what it printed later would be blamed on a call.
    """
    driver = stage.sandbox.driver
    assert row.pid is not None, "a live state has every field"
    shell = driver.foreground(pid=row.pid)
    stage.tmux(*words)
    if not driver.await_foreground(pid=row.pid, group=shell, seconds=seconds):
        raise SandboxError(
            f"The command that was typed in pane {row.pane} did not end within {seconds:g} s.",
            "Give the step a longer `timeout`, or `expect.timed_out`.",
        )
