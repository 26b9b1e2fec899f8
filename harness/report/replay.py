"""A recording as a row of frames: what was asked, what was answered, and how tmux then stood."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.evidence.view import Call, Step, View
from harness.model.recording import Recording, StepLog
from harness.model.scenario import (
    FileStep,
    ProbeStep,
    ServerStep,
    ToolStep,
    operation_of,
    starts_the_server,
)
from harness.model.state import State
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange, dig, objects, text_of
from harness.report.quoting import command_line, one_line
from harness.report.scene import Scene, StateFromReplies, scene_of
from harness.report.values import shortened
from harness.support.text import brief, count, fold

_SERVER_STEPS = {"start": "The server starts.", "stop": "The server's stdin is closed."}


class Turn(NamedTuple):
    actor: str  # "server" for a call that it was sent, "harness" for what was done around it
    call: str
    answer: str = ""
    refused: bool = False


@dataclass(frozen=True)
class Frame:
    step: int  # an index into the recording's steps
    title: str
    turns: list[Turn]
    scene: Scene | None  # None where the recording says nothing of tmux
    changed: bool  # whether the scene differs from the one before

    @property
    def call(self) -> str:
        return "; ".join(turn.call for turn in self.turns) or self.title

    @property
    def answer(self) -> str:
        return "; ".join(turn.answer for turn in self.turns if turn.answer)


def frames_of(recording: Recording, longest: int = 240, most_turns: int = 4) -> list[Frame]:
    """Values are folded to `longest` characters."""
    view, from_replies = View(recording), StateFromReplies()
    frames: list[Frame] = []
    last: Scene | None = None
    focus: set[str] = set()
    for step in view.steps:
        if isinstance(step, Call) and not view.live:
            from_replies.hear(step)
        focus = touched(step.log, step.before, step.after) or focus
        scene = scene_of(step.after, from_replies.texts, focus) if step.after else None
        if not view.live and not recording.states and (last or from_replies.rows()):
            scene = from_replies.scene(focus)
        turns = _turns(view, step, longest, most_turns)
        # No tmux at the very start is not worth a drawing.
        changed = scene is not None and scene != (last or Scene(()))
        frames.append(Frame(step.index, one_line(step_title(view, step)), turns, scene, changed))
        last = scene or last
    return frames


def disclosure(recording: Recording) -> str:
    """What a reader must know before believing the drawing. Empty for a plain live recording."""
    sentences = []
    if recording.source != "live":
        drawn = "Pane text is" if recording.states else "It holds no state of tmux, so all is"
        sentences.append(f"This is the docs site's transcript. {drawn} drawn from the replies.")
    rewrites = recording.rewrites or []
    stand_ins = dict.fromkeys(
        f"{brief(each['stand_in'], 60)} ({str(each.get('kind')).replace('_', ' ')})"
        for each in rewrites
        if each.get("stand_in") and each.get("kind") != "prose"
    )
    if stand_ins:
        sentences.append(f"These are stand-ins for the real values: {', '.join(stand_ins)}.")
    sentences += [str(each.get("says", "")) for each in rewrites if each.get("kind") == "race"]
    return one_line(" ".join(sentences))


def rewrites_of(recording: Recording) -> list[str]:
    """A sentence for each way in which a transcript differs from what was recorded."""
    rewrites = recording.rewrites or []
    return [str(each["says"]) for each in rewrites if each.get("says")]


def touched(log: StepLog, before: State | None, after: State | None) -> set[str]:
    """The ids that a step named, and the panes that it made."""
    old, new = ({row.pane for row in s.rows} if s else set() for s in (before, after))
    fed = (pane for pane, _ in log.observed.get("fed", []))
    named = (*map(log.args.get, ENTITIES), *fed)
    return {name for name in (*(new - old), *named) if isinstance(name, str)}


def step_title(view: View, step: Step) -> str:
    spec = step.spec
    if step.log.lookup:
        return f"{operation_of(spec)}, to learn an id"
    if starts_the_server(spec) and not view.starts_a_server(step):
        return "The server is still running from earlier scenarios."
    if isinstance(spec, ServerStep):
        return _SERVER_STEPS.get(spec.server, "A second server starts and stops.")
    title = spec.caption or operation_of(spec)
    if not title and isinstance(spec, ProbeStep):
        return spec.probe
    if not title and isinstance(spec, ToolStep):
        return f"{spec.tool}, called by its own name"
    if not title and step.exchanges:
        return f"A call of {step.exchanges[0].tool or step.exchanges[0].method}."
    return str(title or "The harness sets the scene.")


def _turns(view: View, step: Step, longest: int, most: int) -> list[Turn]:
    exchanges = step.exchanges
    if starts_the_server(step.spec) and view.live and view.servers:
        # The opening is the same in every replay of a server, so less of it is shown.
        exchanges, longest = view.servers[0].labelled("opening"), min(longest, 160)
    turns = [
        Turn("server", one_line(asked(each, longest)), answered(each, longest), each.refused)
        for each in exchanges[:most]
    ]
    if len(exchanges) > most:
        turns.append(Turn("harness", f"and {count(len(exchanges) - most, 'more call')}"))
    prefix = "meanwhile: " * bool(exchanges)
    if step.log.status != "done":
        why = one_line(f"{step.log.status}: {step.log.reason}")
        turns.append(Turn("harness", fold(why, longest)))
        prefix = prefix or "instead: "
    own = [prefix + fold(each, longest) for each in done_directly(step)]
    own[most:] = [f"and {len(own) - most} more"] * (len(own) > most)
    stops_the_server = isinstance(step.spec, ServerStep) and step.spec.server == "stop"
    if stops_the_server and step.log.status == "done" and view.servers:
        log = view.servers[0].log
        exited = not log.killed and log.exit_status is not None
        own.append(f"it exited with status {log.exit_status}" if exited else "it did not exit")
    return turns + [Turn("harness", one_line(each)) for each in own]


def done_directly(step: Step) -> list[str]:
    done = [command_line(words) for words in step.log.commands]
    done += [f"print {brief(fed.text)} in {fed.pane}" for fed in step.observed.fed[:1]]
    return done + (
        [f"create {brief(step.spec.file.path)}"] if isinstance(step.spec, FileStep) else []
    )


def asked(exchange: Exchange, longest: int) -> str:
    params = exchange.request.get("params")
    if exchange.tool:
        arguments = shortened(dig(params, "arguments"), longest // 2)
        return f"{fold(exchange.tool, 60)} {brief(arguments, longest)}"
    if isinstance(params, dict):
        params = {key: value for key, value in params.items() if key != "_meta"}
    return fold(exchange.method, 60) + (f" {brief(params, longest)}" if params else "")


def answered(exchange: Exchange, longest: int) -> str:
    """The reply, in the server's own words."""
    if exchange.response is None:
        return "no reply" if exchange.cancelled_at is None else "cancelled, with no reply"
    if "error" in exchange.response:
        return f"error {brief(exchange.response['error'], longest)}"
    said: Any = exchange.result
    if exchange.method == "tools/list" and (tools := objects(dig(said, "tools"))):
        return one_line(fold(", ".join(str(tool.get("name")) for tool in tools), longest))
    if exchange.tool:
        text = text_of(said)
        structured = None if exchange.refused and text else dig(said, "structuredContent")
        said = structured if structured is not None else text or said
    shown = one_line(fold(said, longest)) if isinstance(said, str) else brief(said, longest)
    return f"refused: {shown}" if exchange.refused else shown
