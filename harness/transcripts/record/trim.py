"""Cut a recording down to what its example is about, and to what is the same on every run."""

import copy
import hashlib
import json
from typing import Any, TypeVar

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

T = TypeVar("T")

# Entries for a file's `rewrites`, like those of the rules, for what this module does.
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
# A new release of the harness must not change every transcript.
_UNVERSIONED_CLIENT = json.dumps({**CLIENT_INFO, "version": "0"})
# Replies cannot be read without these. Any other convention matters only where a call shows it.
_READING_CONVENTIONS = ("cut_notice", "run_output")
_ROW_KEYS_LEFT_OUT = """
    cursor_x cursor_y scroll_position input_off window_last zoomed last marked mode title linked
    created synchronized at_left at_right at_top at_bottom start_command
"""


def without_unused_parts(real: Recording) -> Recording:
    """A copy without notifications, or the tools, mappings and conventions that it did not use."""
    recording = copy.deepcopy(real)
    recording.surface = _used_part_of_surface(real)
    for log in recording.servers:
        _keep_called_tools(log)
        log.wire = [line for line in log.wire if not _is_notification(line)]
    return recording


def _used_part_of_surface(recording: Recording) -> Surface:
    """With no more than this in it, a transcript outlasts most changes to its adapter."""
    surface = recording.surface
    asked = {operation_of(step.spec) for step in recording.steps}
    done = {operation_of(step.spec) for step in recording.steps if step.status == "done"}
    shown = {name for _, name, _ in choices_shown(View(recording))}
    return Surface(
        launch=Launch(
            args=surface.launch.args,
            env=surface.launch.env,
            borrows_tmux=surface.launch.borrows_tmux,
            socket_name=surface.launch.socket_name,
        ),
        errors=surface.errors,
        conventions=_only(surface.conventions, shown.union(_READING_CONVENTIONS)),
        gaps=_only(surface.gaps, asked),
        operations=_only(surface.operations, done),
        minimum_tmux=surface.minimum_tmux,
    )


def _only(table: dict[str, T], names: set[str]) -> dict[str, T]:
    """The entries that have these names, in sorted order."""
    return {name: table[name] for name in sorted(table.keys() & names)}


def _keep_called_tools(log: ServerLog) -> None:
    """Take the other tools out of each reply to tools/list."""
    exchanges = Conversation(log).exchanges
    called = {exchange.tool for exchange in exchanges}
    for page in exchanges:
        if page.method == "tools/list" and page.response and page.reply_line:
            listed = objects(dig(page.result, "tools"))
            tools = [tool for tool in listed if tool.get("name") in called]
            reply = {**page.response, "result": {**page.result, "tools": tools}}
            page.reply_line.text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _is_notification(line: Line) -> bool:
    if line.speaker != "server":
        return False
    messages = messages_in(line.text)
    return bool(messages) and all("method" in each and "id" not in each for each in messages)


def without_volatile_parts(real: Recording) -> Recording:
    """A copy without what differs between runs or back ends. No check of an example reads it."""
    recording = copy.deepcopy(real)
    launch = recording.surface.launch
    for log in recording.servers:
        log.command = ["server", *fill(launch.args, recording.places)]
        log.env = fill(launch.env, recording.places)
        log.stderr = ""
        for line in log.wire:
            line.at = None
            if line.speaker == "client":
                line.text = line.text.replace(json.dumps(CLIENT_INFO), _UNVERSIONED_CLIENT)
    recording.twin = None
    recording.step_count = None
    for step in recording.steps:
        step.plain = []
        step.trace = None
        step.twin_before = None
        step.twin_after = None
        step.twin_refused = None
    recording.states = [_without_volatile_facts(state) for state in recording.states]
    if isinstance(recording.steps[0].spec, ServerStep):
        recording.steps[0].before = None
    return recording


def _without_volatile_facts(state: State) -> State:
    # The project's files are left out too, as a test run leaves some that differ each time.
    unrecorded = dict.fromkeys(_ROW_KEYS_LEFT_OUT.split())
    return State(
        rows=[replace(row, **unrecorded) for row in state.rows],
        buffers=state.buffers,
        screens=state.screens,
        witness=state.witness,
        decoy=state.decoy,
    )


def merge_equal_states(recording: Recording) -> None:
    """Keep only one of the states that differed in nothing but what was left out or rewritten."""
    states: list[State] = []
    for state in recording.states:
        if state not in states:
            states.append(state)
    new_indexes = [states.index(state) for state in recording.states]
    for step in recording.steps:
        if step.before is not None:
            step.before = new_indexes[step.before]
        if step.after is not None:
            step.after = new_indexes[step.after]
    recording.states = states


def hash_prose(text: str, keys: frozenset[str]) -> str:
    """JSON text with the prose under those keys as hashes."""

    def visit(key: str, value: Any) -> Any:
        if key not in keys or not isinstance(value, str) or not value:
            return KEEP
        return "sha256:" + hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()[:12]

    return edit(text, visit) or text


def with_hashed_prose(real: Recording, keys: frozenset[str]) -> Recording:
    """A copy with hashes where the server describes itself. In a result, a title is data."""
    recording = copy.deepcopy(real)
    for log in recording.servers:
        for exchange in Conversation(log).labelled("opening"):
            if exchange.reply_line:
                exchange.reply_line.text = hash_prose(exchange.reply_line.text, keys)
    return recording
