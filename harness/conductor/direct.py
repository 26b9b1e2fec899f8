"""Do things in tmux without the server: arrangements, and operations that a port lacks."""

import re

from harness.conductor.knowledge import Named, first_new_row
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.contract.scenarios import fill
from harness.support.errors import SandboxError
from harness.support.files import Json

_COMMANDS_PER_CLIENT = 50
_FORMAT_HASHES = re.compile(r"#+(?!#*\[)")  # tmux leaves those before a [ alone, as a style
_OWN_SPELLING = re.compile(r"[\w #{}%;@=*-]*")  # names that every tmux stores as given


def literal(text: str) -> str:
    """An argument that tmux will not take for the end of a command."""
    return text[:-1] + "\\;" if text.endswith(";") else text


def unexpanded(text: str) -> str:
    """The same, for an argument in which tmux also expands formats."""
    return literal(_FORMAT_HASHES.sub(r"\g<0>\g<0>", text))


def arrange(stage: Stage, spec: Json) -> None:
    before = stage.state
    socket = "decoy" if spec.get("decoy") else "main"
    commands = [fill(spec["tmux"], {"n": str(n)}) for n in range(1, spec.get("times", 1) + 1)]
    for start in range(0, len(commands), _COMMANDS_PER_CLIENT):
        batch = commands[start : start + _COMMANDS_PER_CLIENT]
        stage.tmux(*[word for command in batch for word in (";", *command)][1:], socket=socket)
    if "then" in spec:  # the harness's own tidying, which is no part of the scenario
        stage.sandbox.ask("tmux", words=spec["then"])
    made = first_new_row(before, stage.look())
    if "until" in spec:
        _await_text(stage, made.get("pane", ""), spec["until"])
        stage.look()
    name_from_tmux(stage, spec, made)


def name_from_tmux(stage: Stage, spec: Json, made: Json) -> None:
    if "as" in spec and made:
        stage.knowledge.names[spec["as"]] = Named(dict(made))
        stage.knowledge.learn(made)


def _await_text(stage: Stage, pane: str, text: str) -> None:
    if not stage.sandbox.ask("await_text", pane=pane, text=text):
        raise SandboxError(f"Pane {pane} never showed {text!r}.", "Check the scenario's step.")


def pane_named(stage: Stage, name: str) -> str:
    named = stage.knowledge.names.get(name)
    pane = named and {**named.in_tmux, **named.fields}.get("pane")
    if not pane or not stage.row_of(pane):
        raise NotDone("blocked", f"tmux has no pane for {name!r}")
    return str(pane)


def feed(stage: Stage, spec: Json, numbers: range, wait: bool = True) -> None:
    """Print the text in a pane, once for each number."""
    pane = pane_named(stage, spec["pane"])
    text = "".join(str(fill(spec["text"], {"n": str(n)})) for n in numbers)
    stage.sandbox.ask("feed", pane=pane, tty=stage.row_of(pane)["tty"], text=text, wait=wait)
    stage.step.setdefault("observed", {}).setdefault("fed", []).append([pane, text])


def stored_name(stage: Stage, operation: str, name: str) -> str:
    """How this tmux spells the name when it is handed over correctly; versions differ."""
    if _OWN_SPELLING.fullmatch(name):
        return name
    entity = operations()[operation].about
    create = ["new-session", "-d", "-s" if entity == "session" else "-n"]
    if operation.startswith("rename_"):
        naming = [*create, "old", "cat", ";", f"rename-{entity}", "--", unexpanded(name)]
    else:
        naming = [*create, unexpanded(name), "cat"]
    refused = stage.sandbox.ask("tmux", words=naming, socket="oracle")["status"]
    rows = stage.sandbox.ask("rows", socket="oracle")
    stage.sandbox.ask("stop_tmux", socket="oracle")
    return name if refused else str(rows[0][f"{entity}_name"])


def stand_in_for(stage: Stage, operation: str, args: Json) -> None:
    """Have the effect that the operation would have had, so that later steps can be judged."""
    start = ["-c", unexpanded(args["directory"])] if "directory" in args else []
    match operation:
        case "create_session":
            stage.tmux("new-session", "-d", "-s", unexpanded(args["name"]), *start)
        case "new_window":
            name = ["-n", unexpanded(args["name"])] if "name" in args else []
            stage.tmux("new-window", "-d", "-t", f"{args['session']}:", *name, *start)
        case "split":
            side = "-h" if args.get("direction") == "right" else "-v"
            command = [literal(args["command"])] if "command" in args else []
            stage.tmux("split-window", "-d", side, "-t", args["pane"], *start, *command)
        case "kill_session" | "kill_window" | "kill_pane":
            stage.tmux(operation.replace("_", "-"), "-t", args[operation.removeprefix("kill_")])
        case "rename_session" | "rename_window":
            target = args[operation.removeprefix("rename_")]
            stage.tmux(operation.replace("_", "-"), "-t", target, "--", unexpanded(args["name"]))
        case "run" if "until" in args:
            stage.tmux("send-keys", "-l", "-t", args["pane"], "--", args["command"] + "\n")
            _await_text(stage, args["pane"], args["until"])
