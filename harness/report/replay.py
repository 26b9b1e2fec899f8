"""A recording as a row of frames: what was asked, what was answered, and how tmux then stood."""

from dataclasses import dataclass
from typing import Any, cast

from harness.catalog.contracts import ENTITIES
from harness.checks.view import Call, Step, View
from harness.files import Json
from harness.recording import Recording, State, StepLog
from harness.report.quoting import command_line, one_line
from harness.report.scene import Hearsay, Scene, scene_of
from harness.text import brief, count, fold
from harness.wire import Exchange, dig, objects, text_of

_LONGEST = 240
_MOST_CALLS = 3
_SERVER_STEPS = {"start": "start the server", "stop": "close the server's stdin"}


@dataclass(frozen=True)
class Frame:
    step: int  # an index into the recording's steps
    actor: str  # "server" for a call that it was sent, "harness" for what was done around it
    call: str
    answer: str
    refused: bool
    caption: str
    scene: Scene | None  # None where the recording says nothing of tmux
    changed: bool  # whether the scene differs from the one before


def frames_of(recording: Recording) -> list[Frame]:
    view, hearsay = View(recording), Hearsay()
    frames: list[Frame] = []
    last: Scene | None = None
    focus: set[str] = set()
    for step in view.steps:
        if isinstance(step, Call) and not view.live:
            hearsay.hear(step)
        state = step.after
        if not view.live and not recording["states"] and (last or hearsay.state()["rows"]):
            state = hearsay.state()
        focus = touched(step.log, step.before, step.after) or focus
        scene = scene_of(state, hearsay.texts, focus) if state else None
        call, answer = _told(view, step)
        frames.append(
            Frame(
                step=step.index,
                actor="server" if step.exchanges else "harness",
                call=call,
                answer=answer,
                refused=any(exchange.refused for exchange in step.exchanges[-1:]),
                caption=one_line(str(step.spec.get("caption", ""))),
                scene=scene,
                # No tmux at the very start is not worth a drawing.
                changed=scene is not None and scene != (last or Scene(())),
            )
        )
        last = scene or last
    return frames


def disclosure(recording: Recording) -> str:
    """What a reader must know before believing the drawing. Empty for a plain live recording."""
    sentences = []
    if recording["source"] != "live":
        drawn = "Pane text is" if recording["states"] else "It holds no state of tmux, so all is"
        sentences.append(f"This is the docs site's transcript. {drawn} drawn from the replies.")
    rewrites = objects(cast(Json, recording).get("rewrites"))
    stand_ins = dict.fromkeys(
        f"{brief(each['stand_in'], 60)} ({each.get('kind')})"
        for each in rewrites
        if each.get("stand_in") and each.get("kind") != "prose"
    )
    if stand_ins:
        sentences.append(f"These are stand-ins for the real values: {', '.join(stand_ins)}.")
    sentences += [str(each.get("says", "")) for each in rewrites if each.get("kind") == "race"]
    return one_line(" ".join(sentences))


def rewrites_of(recording: Recording) -> list[str]:
    """A sentence for each way in which a transcript differs from what was recorded."""
    rewrites = objects(cast(Json, recording).get("rewrites"))
    return [str(each["says"]) for each in rewrites if each.get("says")]


def touched(log: StepLog, before: State | None, after: State | None) -> set[str]:
    """The ids that a step named, and the panes that it made."""
    old, new = ({row.get("pane") for row in s["rows"]} if s else set() for s in (before, after))
    named = map(log.get("args", {}).get, ENTITIES)
    return {name for name in (*(new - old), *named) if isinstance(name, str)}


def _told(view: View, step: Step) -> tuple[str, str]:
    spec, log = step.spec, step.log
    own = [fold(command_line(words), _LONGEST) for words in log.get("commands", [])]
    own += [f"print {brief(text)} in {pane}" for pane, text in step.observed.get("fed", [])[:1]]
    if "file" in spec:
        own.append(f"create {brief(spec['file']['path'])}")
    if step.exchanges:
        meanwhile = [f"meanwhile: {each}" for each in own]
        return _few([*map(_asked, step.exchanges), *meanwhile]), _answered(step)
    if log["status"] != "done":
        name = one_line(str(spec.get("op") or spec.get("probe") or next(iter(spec), "")))
        instead = [f"instead: {each}" for each in own]
        return _few([name, *instead]), one_line(f"{log['status']}: {log.get('reason', '')}")
    if "server" in spec:
        return _SERVER_STEPS.get(spec["server"], "start and stop a second server"), _fate(
            view, step
        )
    return _few(own) or one_line(str(spec.get("probe") or spec.get("op") or "")), ""


def _few(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_CALLS} more"] * (len(lines) > _MOST_CALLS)
    return "\n".join([*map(one_line, lines[:_MOST_CALLS]), *more])


def _asked(exchange: Exchange) -> str:
    params = exchange.request.get("params")
    if exchange.tool:
        return f"{fold(exchange.tool, 60)} {brief(dig(params, 'arguments'), _LONGEST)}"
    shown = (
        {k: v for k, v in params.items() if k != "_meta"} if isinstance(params, dict) else params
    )
    return fold(exchange.method, 60) + (f" {brief(shown, _LONGEST)}" if shown else "")


def _answered(step: Step) -> str:
    """The last reply, in the server's own words."""
    exchange = step.exchanges[-1]
    if exchange.response is None:
        return "no reply" if exchange.cancelled_at is None else "cancelled, with no reply"
    if "error" in exchange.response:
        return f"error {brief(exchange.response['error'], _LONGEST)}"
    said: Any = exchange.result
    if exchange.tool:
        text = text_of(said)
        structured = None if exchange.refused and text else dig(said, "structuredContent")
        said = structured if structured is not None else text or said
    shown = fold(one_line(said), _LONGEST) if isinstance(said, str) else brief(said, _LONGEST)
    return f"refused: {shown}" if exchange.refused else shown


def _fate(view: View, step: Step) -> str:
    if step.spec["server"] == "start":
        return f"it lists {count(len(view.tools), 'tool')}" if view.tools else ""
    if step.spec["server"] != "stop" or not view.servers:
        return ""
    log = view.servers[0].log
    if log.get("killed") or log["exit_status"] is None:
        return "it did not exit"
    return f"it exited with status {log['exit_status']}"
