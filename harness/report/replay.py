"""A recording as a row of frames: what was asked, what was answered, and how tmux then stood."""

from dataclasses import dataclass
from typing import Literal

from harness.evidence.view import Call, View
from harness.model.recording import Recording, ServerLog
from harness.report.account import StepAccount, accounts_of, is_opening
from harness.report.messages import reply_text, request_text
from harness.report.quoting import one_line
from harness.report.scene import Scene, ids_touched_by, scene_of
from harness.report.scene_from_replies import SceneFromReplies
from harness.support.text import brief, count, fold

_LONGEST_IN_OPENING = 160


@dataclass(frozen=True)
class Turn:
    """A call that the server was sent, or something that the harness did around it."""

    actor: Literal["server", "harness"]
    call: str
    answer: str = ""
    refused: bool = False


@dataclass(frozen=True)
class Frame:
    """One step of a replay."""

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
    """A frame for each step. Values are folded to `longest` characters."""
    view = View(recording)
    frames = []
    previous = Scene(windows=())  # so that no tmux at the very start is not worth a drawing
    for step, account, scene in zip(view.steps, accounts_of(view), _scenes(view), strict=True):
        # The opening is the same in every replay of a server, so less of it is shown.
        limit = min(longest, _LONGEST_IN_OPENING) if is_opening(view, step) else longest
        turns = _calls(account, limit, most_turns) + _harness_turns(account, limit, most_turns)
        if step.server_action == "stop" and step.log.status == "done" and view.servers:
            turns.append(Turn("harness", _how_it_ended(view.servers[0].log)))
        changed = scene is not None and scene != previous
        frames.append(Frame(step.index, account.title, turns, scene, changed))
        previous = scene or previous
    return frames


def _scenes(view: View) -> list[Scene | None]:
    """tmux after each step. The replies fill in what a transcript did not record."""
    replies = SceneFromReplies()
    has_only_replies = not view.live and not view.recording.states
    has_seen_tmux = False
    focus: set[str] = set()
    scenes: list[Scene | None] = []
    for step in view.steps:
        if isinstance(step, Call) and not view.live:
            replies.hear(step)
        # A step that names nothing leaves the same windows in view.
        focus = ids_touched_by(step.log, step.before, step.after) or focus
        has_seen_tmux = has_seen_tmux or not replies.is_empty
        if has_only_replies and has_seen_tmux:
            scenes.append(replies.scene(focus))
        elif step.after:
            scenes.append(scene_of(step.after, replies.texts, focus))
        else:
            scenes.append(None)
    return scenes


def _calls(account: StepAccount, longest: int, most: int) -> list[Turn]:
    turns = []
    for exchange in account.exchanges[:most]:
        request = one_line(str(request_text(exchange, longest)))
        turns.append(Turn("server", request, reply_text(exchange, longest), exchange.refused))
    if rest := len(account.exchanges[most:]):
        turns.append(Turn("harness", f"and {count(rest, 'more call')}"))
    return turns


def _harness_turns(account: StepAccount, longest: int, most: int) -> list[Turn]:
    turns = []
    if account.why_not_done:
        turns.append(Turn("harness", fold(one_line(account.why_not_done), longest)))
    prefix = ""
    if account.exchanges:
        prefix = "meanwhile: "
    elif account.why_not_done:
        prefix = "instead: "
    for action in account.harness_actions[:most]:
        turns.append(Turn("harness", one_line(prefix + fold(action, longest))))
    if rest := len(account.harness_actions[most:]):
        turns.append(Turn("harness", f"and {rest} more"))
    return turns


def _how_it_ended(server: ServerLog) -> str:
    if server.killed or server.exit_status is None:
        return "it did not exit"
    return f"it exited with status {server.exit_status}"


def disclosure(recording: Recording) -> str:
    """What a reader must know before believing a replay. It is "" for a plain live recording."""
    sentences = []
    if recording.source != "live":
        sentences.append("This is the docs site's transcript.")
        if recording.states:
            sentences.append("Pane text is drawn from the replies.")
        else:
            sentences.append("It holds no state of tmux, so all is drawn from the replies.")

    # A rewrite is JSON that may come from the docs site's own recorder.
    stand_ins = []
    races = []
    for rewrite in recording.rewrites or []:
        kind = str(rewrite.get("kind"))
        if rewrite.get("stand_in") and kind != "prose":
            stand_ins.append(f"{brief(rewrite['stand_in'], 60)} ({kind.replace('_', ' ')})")
        if kind == "race":
            races.append(str(rewrite.get("says", "")))
    if stand_ins:
        listed = ", ".join(dict.fromkeys(stand_ins))
        sentences.append(f"These are stand-ins for the real values: {listed}.")
    return one_line(" ".join(sentences + races))


def rewrites_of(recording: Recording) -> list[str]:
    """A sentence for each way in which a transcript differs from what was recorded."""
    rewrites = recording.rewrites or []
    return [str(rewrite["says"]) for rewrite in rewrites if rewrite.get("says")]
