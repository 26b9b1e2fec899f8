"""Do things in tmux without the server: arrangements, and operations that a port lacks."""

from harness.conductor.knowledge import Named, first_new_row
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import Operation
from harness.contract.scenarios import fill
from harness.model.scenario import Feed, ScenarioStep
from harness.model.tmux import PaneRow
from harness.operations.plain import plain_form
from harness.support.errors import SandboxError
from harness.support.files import Json

_COMMANDS_PER_CLIENT = 50


def arrange(stage: Stage, spec: ScenarioStep) -> None:
    before = stage.state
    socket = "decoy" if spec.get("decoy") else "main"
    commands = [fill(spec["tmux"], {"n": str(n)}) for n in range(1, spec.get("times", 1) + 1)]
    for start in range(0, len(commands), _COMMANDS_PER_CLIENT):
        batch = commands[start : start + _COMMANDS_PER_CLIENT]
        stage.tmux(*[word for command in batch for word in (";", *command)][1:], socket=socket)
    if "then" in spec:  # the harness's own tidying, which is no part of the scenario
        stage.sandbox.driver.tmux(words=spec["then"])
    made = first_new_row(before, stage.look())
    if "until" in spec:
        _await_text(stage, made.get("pane", ""), spec["until"])
        stage.look()
    name_from_tmux(stage, spec, made)


def name_from_tmux(stage: Stage, spec: ScenarioStep, made: Json) -> None:
    if "as" in spec and made:
        stage.knowledge.names[spec["as"]] = Named(dict(made))
        stage.knowledge.learn(made)


def _await_text(stage: Stage, pane: str, text: str) -> None:
    if not stage.sandbox.driver.await_text(pane=pane, text=text):
        raise SandboxError(f"Pane {pane} never showed {text!r}.", "Check the scenario's step.")


def pane_named(stage: Stage, name: str) -> PaneRow:
    row = stage.row_of(stage.knowledge.id_in_tmux(name, "pane") or "")
    if row is None:
        raise NotDone("blocked", f"tmux has no pane for {name!r}")
    return row


def feed(stage: Stage, spec: Feed, numbers: range, wait: bool = True) -> None:
    """Print the text in a pane, once for each number."""
    row = pane_named(stage, spec["pane"])
    text = "".join(str(fill(spec["text"], {"n": str(n)})) for n in numbers)
    stage.sandbox.driver.feed(pane=row["pane"], tty=row["tty"], text=text, wait=wait)
    stage.step.setdefault("observed", {}).setdefault("fed", []).append([row["pane"], text])


def attach(stage: Stage, name: str) -> None:
    """Attach a client with a terminal, as a user would, to the session of a named step."""
    session = pane_named(stage, name)["session"]
    stage.note_command("tmux", "attach-session", "-t", session)
    stage.sandbox.driver.attach(session=session)
    stage.tell_twin([])  # so that it is read again


def stand_in_for(stage: Stage, operation: Operation, args: Json) -> None:
    """Have the effect that the operation would have had, so that later steps can be judged."""
    stage.tmux(*plain_form(operation, args))
    if "until" in args:
        _await_text(stage, args["pane"], args["until"])
