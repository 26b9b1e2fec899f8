"""Cut a recording down to what its example is about, and to what is the same on every run."""

import copy
import hashlib
import json
from typing import Any

from msgspec.structs import replace

from harness.adapters.requests import fill
from harness.conductor.connection import CLIENT_INFO
from harness.evidence.view import View
from harness.model.adapter import Launch, Surface
from harness.model.recording import Line, Recording, ServerLog
from harness.model.scenario import ServerStep, operation_of
from harness.model.state import State
from harness.model.wire import Conversation, dig, messages_in, objects
from harness.operations.conventions import choices_shown
from harness.transcripts.record.jsontext import KEEP, edit

LEFT_OUT = {
    "rule": "left-out",
    "kind": "omission",
    "stand_in": "",
    "says": "Left out: timings, stderr, notifications, the process table, tmux's clients and "
    "cursors, the server's own path and environment, the harness's version, and the tools that "
    "were not called.",
}
HASHED = {
    "rule": "prose",
    "kind": "prose",
    "stand_in": "sha256:",
    "says": "The server's descriptions, titles and instructions are stored as hashes.",
}
_ANY_HARNESS = json.dumps({**CLIENT_INFO, "version": "0"})
_READING_CONVENTIONS = ("cut_notice", "run_output")  # the others matter only where they show
_ROW_KEYS_LEFT_OUT = (
    *("cursor_x", "input_off", "window_last", "zoomed", "last", "marked", "mode", "title"),
    *("cursor_y", "scroll_position", "linked", "created", "synchronized"),
    *("at_left", "at_right", "at_top", "at_bottom", "start_command"),
)


def focused(real: Recording) -> Recording:
    """Without notifications, or the tools, mappings and conventions that it did not use."""
    recording = copy.deepcopy(real)
    surface = recording.surface
    launch = surface.launch
    asked = {operation_of(step.spec) for step in recording.steps}
    done = {operation_of(step.spec) for step in recording.steps if step.status == "done"}
    shown = {name for _, name, _ in choices_shown(View(real))}
    conventions = sorted(surface.conventions.keys() & {*shown, *_READING_CONVENTIONS})
    recording.surface = Surface(
        conventions={name: surface.conventions[name] for name in conventions},
        launch=Launch(
            args=launch.args,
            env=launch.env,
            borrows_tmux=launch.borrows_tmux,
            socket_name=launch.socket_name,
        ),
        errors=surface.errors,
        minimum_tmux=surface.minimum_tmux,
        gaps={name: why for name, why in sorted(surface.gaps.items()) if name in asked},
        operations={k: v for k, v in sorted(surface.operations.items()) if k in done},
    )
    for log in recording.servers:
        _keep_called_tools(log)
        log.wire = [line for line in log.wire if not _is_notification(line)]
    return recording


def _keep_called_tools(log: ServerLog) -> None:
    exchanges = Conversation(log).exchanges
    called = {exchange.tool for exchange in exchanges}
    for page in exchanges:
        if page.method == "tools/list" and page.response and page.reply_line:
            tools = [t for t in objects(dig(page.result, "tools")) if t.get("name") in called]
            reply = {**page.response, "result": {**page.result, "tools": tools}}
            page.reply_line.text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _is_notification(line: Line) -> bool:
    messages = messages_in(line.text) if line.speaker == "server" else []
    return bool(messages) and all("method" in each and "id" not in each for each in messages)


def steady(real: Recording) -> Recording:
    """Without what no check of an example reads, and what differs between runs or back ends."""
    recording = copy.deepcopy(real)
    launch, places = recording.surface.launch, recording.places
    for log in recording.servers:
        log.command = ["server", *fill(launch.args, places)]
        log.env, log.stderr = fill(launch.env, places), ""
        for line in log.wire:
            line.at = None
            if line.speaker == "client":
                line.text = line.text.replace(json.dumps(CLIENT_INFO), _ANY_HARNESS)
    recording.twin = None
    recording.step_count = None
    for step in recording.steps:
        step.plain = []
        step.trace = step.twin_before = step.twin_after = step.twin_refused = None
    recording.states = [_steady_state(state) for state in recording.states]
    if isinstance(recording.steps[0].spec, ServerStep):
        recording.steps[0].before = None
    return recording


def _steady_state(state: State) -> State:
    """The project's files are left out too, as a test run leaves some that differ each time."""
    unrecorded = dict.fromkeys(_ROW_KEYS_LEFT_OUT)
    return State(
        rows=[replace(row, **unrecorded) for row in state.rows],
        buffers=state.buffers,
        screens=state.screens,
        witness=state.witness,
        decoy=state.decoy,
    )


def merge_equal_states(recording: Recording) -> None:
    """States that differed only in what was left out or rewritten become one."""
    states: list[State] = []
    for state in recording.states:
        if state not in states:
            states.append(state)
    moved = [states.index(state) for state in recording.states]
    for step in recording.steps:
        if step.before is not None:
            step.before = moved[step.before]
        if step.after is not None:
            step.after = moved[step.after]
    recording.states = states


def hash_prose(text: str, keys: frozenset[str]) -> str:
    """JSON text with the prose under those keys as hashes."""

    def visit(key: str, value: Any) -> Any:
        if key not in keys or not isinstance(value, str) or not value:
            return KEEP
        return "sha256:" + hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()[:12]

    return edit(text, visit) or text


def with_hashed_prose(real: Recording, keys: frozenset[str]) -> Recording:
    """Only where the server describes itself: in a tool's result, a title is data."""
    recording = copy.deepcopy(real)
    for log in recording.servers:
        for exchange in Conversation(log).labelled("opening"):
            if exchange.reply_line:
                exchange.reply_line.text = hash_prose(exchange.reply_line.text, keys)
    return recording
