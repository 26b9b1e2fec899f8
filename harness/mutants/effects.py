"""Mutants in which the server says the same, and tmux or the adapter is different."""

import re

from msgspec.structs import replace

from harness.model.scenario import FeedStep
from harness.model.state import State
from harness.mutants.base import Editor, mutant

CHECKS = "example/checks"


def state_after(edit: Editor, operation: str) -> State:
    """tmux's state after the operation's first call, to change in place."""
    return edit.state_after(edit.call(operation).index)


def change_new_pane(edit: Editor, operation: str, **facts: object) -> None:
    """Change what tmux says of the pane that the operation made."""
    with edit.payload(operation) as payload:
        pane = payload["pane"]
    rows = state_after(edit, operation).rows
    index = [row.pane for row in rows].index(pane)
    rows[index] = replace(rows[index], **facts)


def change_mapping(edit: Editor, operation: str, **fields: object) -> None:
    """Change how the adapter maps the operation."""
    surface = edit.recording.surface
    mapping = replace(surface.operations[operation], **fields)
    edit.recording.surface = replace(surface, operations={**surface.operations, operation: mapping})


def undo_effect(edit: Editor, operation: str) -> None:
    """Have tmux be the same after the operation as it was before."""
    step = edit.call(operation).log
    step.after = step.before


@mutant("split.effect", CHECKS)
def splits_nothing(edit: Editor) -> None:
    undo_effect(edit, "split")


@mutant("split.effect", CHECKS)
def splits_the_other_way(edit: Editor) -> None:
    change_new_pane(edit, "split", left=0, top=25)


@mutant("create.effect", "target/similar-names")
def adds_the_window_to_job10(edit: Editor) -> None:
    change_new_pane(edit, "new_window", session="$0")


@mutant("create.directory", "literal/directory-alias")
def starts_at_home(edit: Editor) -> None:
    change_new_pane(edit, "split", path="/home/user")


@mutant("name.exact", "literal/name-format")
def expands_the_name(edit: Editor) -> None:
    """The reply agrees with tmux here; only the request shows the fault."""
    change_new_pane(edit, "create_session", session_name="s-31603")
    with edit.payload("create_session") as payload:
        payload["session_name"] = "s-31603"


@mutant("kill.effect", CHECKS)
def kills_nothing(edit: Editor) -> None:
    undo_effect(edit, "kill_session")


@mutant("resize.effect", "effect/resize")
def resizes_nothing(edit: Editor) -> None:
    undo_effect(edit, "resize_pane")


@mutant("keys.arrive", "literal/keys-semicolon")
def loses_the_semicolon(edit: Editor) -> None:
    state_after(edit, "send_keys").witness["keys-%0"] = "select 1"


@mutant("witness.arguments", "run/syntax-tab")
def completes_the_tab(edit: Editor) -> None:
    state_after(edit, "run").witness["args"] = "[ab]\n"


@mutant("buffer.content", "effect/buffer")
def loads_something_else(edit: Editor) -> None:
    state_after(edit, "load_buffer").buffers["notes"] = "one"


@mutant("state.unchanged", "target/similar-names")
def kills_job10_too(edit: Editor) -> None:
    state = state_after(edit, "kill_session")
    state.rows = [row for row in state.rows if row.session_name != "job10"]


@mutant("state.unchanged", "target/inactive-pane")
def types_into_two_panes(edit: Editor) -> None:
    state_after(edit, "send_keys").witness["keys-%1"] = "hello"


@mutant("state.unchanged", "target/decoy")
def kills_the_decoy(edit: Editor) -> None:
    state_after(edit, "kill_session").decoy = None


@mutant("readonly.unchanged", "readonly/reads")
def leaves_a_buffer(edit: Editor) -> None:
    state_after(edit, "list_panes").buffers["buffer1"] = "a copy of the screen"


@mutant("read.residue", "readonly/reads")
def sets_an_option_in_an_unmarked_tool(edit: Editor) -> None:
    for page in edit.view.labelled("opening"):
        if page.reply_line:
            text = page.reply_line.text
            page.reply_line.text = re.sub(r'("readOnlyHint": ?)true', r"\1false", text)
    state = state_after(edit, "capture")
    assert state.configuration, "the good recording has tmux's options"
    state.configuration["tmux"]["option @seen"] = "1"


@mutant("convention.split-focus", CHECKS)
def moves_the_focus(edit: Editor) -> None:
    state = state_after(edit, "split")
    state.rows = [replace(row, active=not row.active) for row in state.rows]


@mutant("convention.default-split", "effect/split-default")
def splits_to_the_right(edit: Editor) -> None:
    change_new_pane(edit, "split", left=81, top=0)


@mutant("adapter.tools", "startup/adapter")
def maps_a_renamed_tool(edit: Editor) -> None:
    (call,) = edit.recording.surface.operations["capture"].calls
    change_mapping(edit, "capture", calls=[replace(call, tool="capture_pane")])


@mutant("adapter.gaps", "startup/adapter")
def hides_an_operation(edit: Editor) -> None:
    surface = edit.recording.surface
    operations = dict(surface.operations)
    del operations["resize_pane"]
    gaps = {**surface.gaps, "resize_pane": "there is none"}
    edit.recording.surface = replace(surface, operations=operations, gaps=gaps)


@mutant("adapter.requests", CHECKS)
def sends_a_number_for_a_name(edit: Editor) -> None:
    with edit.message(edit.call("create_session").exchanges[0].line) as request:
        request["params"]["arguments"]["name"] = 7


@mutant("adapter.replies", CHECKS)
def reads_a_renamed_field(edit: Editor) -> None:
    (call,) = edit.recording.surface.operations["split"].calls
    result = {**call.result, "width": "$.columns"}
    change_mapping(edit, "split", calls=[replace(call, result=result)])


@mutant("adapter.limits", "wait/channel-signalled")
def makes_up_a_limit(edit: Editor) -> None:
    limits = edit.recording.surface.operations["wait_for_channel"].limits
    channel = {**limits["channel"], "cites": "at most eight letters"}
    change_mapping(edit, "wait_for_channel", limits={**limits, "channel": channel})


@mutant("witness.arguments", "wait/channel-signalled")
def loses_a_signal(edit: Editor) -> None:
    with edit.payload("wait_for_channel") as payload:
        payload["found"] = False


@mutant("pane.flows", "world/attached.reads")
def stalls_a_pane(edit: Editor) -> None:
    feeds = [step for step in edit.view.steps if isinstance(step.spec, FeedStep)]
    feeds[0].log.observed["stalled"] = "%3"
