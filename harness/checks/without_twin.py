"""Hand-written rules for a step that has no twin: an old recording, or a docs transcript.

They cover only FIRST_OPERATIONS. Any other operation needs a twin to be judged.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from harness.checks.differences import findings_on
from harness.contract.operations import FIRST_OPERATIONS
from harness.evidence.facts import EXISTS, TMUX, TmuxDifference, has_twin, ids_in
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View, has_only_rows
from harness.findings.finding import Finding, check, unsupported, verdict
from harness.model.keys import Kind
from harness.model.state import State, rows_with
from harness.model.tmux import ENTITIES, Entity
from harness.operations.placement import side_of
from harness.support.versions import tmux_order

_CLAUSES = (
    "create.effect",
    "split.effect",
    "name.exact",
    "kill.effect",
    "resize.effect",
    "buffer.content",
    "state.unchanged",
    "lifecycle.borrowed",
)
_NO_TWIN = "judged without a twin"
# The fields of a row that are compared, by the kind of thing that they belong to.
_ASPECTS: dict[Entity, tuple[str, ...]] = {
    "session": ("session_name",),
    "window": ("window_name", "window_width", "window_height", "layout"),
    "pane": ("window", "left", "top", "width", "height", "active", "pid", "dead", "in_mode"),
}
# What may change in the other panes of a window, when one is made, removed or resized.
_SHAPE = {"layout", "left", "top", "width", "height", "active", "text"}

Facts = dict[tuple[str, str], Any]  # by id and aspect


class ChangedFact(NamedTuple):
    """One fact that differs between the states before and after a step."""

    id: str
    aspect: str
    old: Any
    new: Any

    def as_difference(self) -> TmuxDifference:
        if self.aspect == "exists":
            aspect = EXISTS
        else:
            aspect = self.aspect.removeprefix("session_").removeprefix("window_").replace("_", " ")
        return TmuxDifference(
            self.id, aspect, self.old, self.new, was_asked=False, was_changed=True
        )


def _facts(state: State) -> Facts:
    facts: Facts = {}
    for row in state.rows:
        for entity, aspects in _ASPECTS.items():
            facts[row.id_of(entity), "exists"] = True
            for aspect in aspects:
                if row.fact(aspect) is not None:
                    facts[row.id_of(entity), aspect] = row.fact(aspect)
        if row.renames_itself:
            facts[row.window, "window_name"] = "(automatic)"
        facts.setdefault((row.session, "windows"), {})[row.window] = row.window_index
        if row.window_active:
            facts[row.session, "current_window"] = row.window
    for pane, screen in state.screens.items():
        facts[pane, "text"] = screen.joined
        facts[pane, "keys"] = state.witness.get(f"keys-{pane}")
    facts[TMUX, "arguments"] = state.witness.get("args")
    neighbour = state.decoy is not None and list(_facts(state.decoy).items())
    facts[TMUX, "neighbour on the default socket"] = neighbour
    return facts


def _changes(before: State, after: State) -> list[ChangedFact]:
    """What differs. A thing that came or went is one change, whatever its aspects."""
    old, new = _facts(before), _facts(after)
    changes = []
    for key in old | new:
        id, aspect = key
        if old.get(key) == new.get(key):
            continue
        came_or_went = old.get((id, "exists")) != new.get((id, "exists"))
        if aspect == "exists" or not came_or_went:
            changes.append(ChangedFact(id, aspect, old.get(key), new.get(key)))
    return changes


def _removed_with_target(call: Call) -> set[str]:
    """The ids of all that tmux removes when it removes the call's target."""
    if not call.before:
        return set()
    removed = call.target_rows(call.before)
    spared = [row for row in call.before.rows if row not in removed]
    return ids_in(removed) - ids_in(spared)


def _is_allowed(call: Call, change: ChangedFact) -> bool:
    """Whether the change follows from what the call asked for."""
    aspect = change.aspect
    kind = call.operation.kind
    is_of_target = call.target is not None and change.id == call.target[1]
    if aspect == "text" and change.id in call.fed_panes:
        return True
    if call.name == "run" and aspect == "text" and is_of_target:
        return True  # a run can only find out by typing that it has to fail
    if call.declined and not call.expect.short_lived:
        return False
    if aspect == "arguments":  # witness.arguments says whether they are the right ones
        return call.expect.arguments is not None
    if aspect == "exists":
        if change.new:
            return kind == "create"
        return kind == "remove" and change.id in _removed_with_target(call)
    if kind == "input":
        return is_of_target and aspect in ("text", "keys", "in_mode")
    if call.name.startswith("rename_"):
        return is_of_target and aspect == f"{call.operation.about}_name"
    if kind == "read":
        return False
    return _is_rearranged_by(call, change)


def _is_rearranged_by(call: Call, change: ChangedFact) -> bool:
    """Whether tmux makes that change around something that is made, removed or resized."""
    rows = call.target_rows(call.before)
    if not rows:
        return False
    about = call.operation.about
    window = rows[0].window
    if change.aspect in ("windows", "current_window"):
        # Grouped sessions share their windows, so they follow.
        sessions: set[str] = set()
        for row in rows:
            sessions.update(each.session for each in rows_with(call.before, "window", row.window))
        moves_windows = about == "window" or window in _removed_with_target(call)
        return about != "session" and moves_windows and change.id in sessions
    neighbours = [row.pane for row in rows_with(call.before, "window", window)]
    is_in_window = change.id == window or change.id in neighbours
    return about == "pane" and is_in_window and change.aspect in _SHAPE


def _as_findings(clause: str, step: Step, found: list[ChangedFact]) -> Iterator[Finding]:
    differences = [change.as_difference() for change in found]
    return findings_on(clause, step, differences, differences)


def crashed_tmux(view: View, call: Call) -> bool:
    """Whether the call met a bug of tmux before 3.4, which dies of a paste into a dead pane."""
    pane = call.pane_in(call.before)
    into_a_dead_pane = "paste" in call.name and pane and pane.dead
    is_old = tmux_order(view.recording.cell.tmux) < tmux_order("3.4")
    return bool(is_old and into_a_dead_pane and call.after and not call.after.rows)


def _nothing_else_changed(view: View, call: Call) -> Iterator[Finding]:
    if call.does_during("tmux", "stop_tmux") or call.answer.status == "silence":
        return
    if takes_empty_id_for_current(view, call) and call.answer.status == "success":
        return  # call.refused counts it apart
    if not call.before or not call.after or crashed_tmux(view, call):
        return
    busy = view.busy_panes(call)
    found = []
    for change in _changes(call.before, call.after):
        is_late_output = change.aspect == "text" and change.id in busy
        if not is_late_output and not _is_allowed(call, change):
            found.append(change)
    yield from _as_findings("state.unchanged", call, found)


def _one_thing_is_made(call: Call) -> Iterator[Finding]:
    about = call.operation.about
    clause = call.operation.clause
    if call.expect.short_lived:
        has_ended = not call.made("pane")
        yield verdict(clause, call, has_ended, "altered", "command").judging("short_lived")
        return
    # A new session comes with a window, and a new window with a pane.
    wanted = {"session": int(about == "session"), "window": int(about != "pane"), "pane": 1}
    made = {entity: len(call.made(entity)) for entity in reversed(ENTITIES)}
    kind: Kind = "altered" if call.made("pane") else "not-done"
    yield verdict(clause, call, made == wanted, kind, "count", expected=wanted, actual=made)
    row = call.new_row
    if row is None:
        return
    if call.target:
        parent: Entity = "window" if about == "pane" else "session"
        right = sorted({each.id_of(parent) for each in call.target_rows(call.before)})
        got = sorted({each.id_of(parent) for each in rows_with(call.after, "pane", row.pane)})
        is_there = set(right) & set(got)
        yield verdict(clause, call, is_there, "wrong-target", "place", expected=right, actual=got)
    if "direction" in call.args:
        asked = call.args["direction"]
        old = call.pane_in(call.after)
        side = side_of(row, old) if old else None
        yield verdict(clause, call, side == asked, "altered", "side", expected=asked, actual=side)


def _name_is_as_given(call: Call) -> Iterator[Finding]:
    if call.operation.kind == "create":
        row = call.new_row
    else:
        rows = call.target_rows(call.after)
        row = rows[0] if rows else None
    if not row or "name" not in call.args:
        return
    about = call.operation.about
    wanted = call.name_as_stored
    got = row.session_name if about == "session" else row.window_name
    name = TmuxDifference(row.id_of(about), "name", wanted, got, was_asked=True, was_changed=True)
    yield from _is_as_asked("name.exact", call, name)


def _is_as_asked(clause: str, call: Call, asked: TmuxDifference) -> Iterator[Finding]:
    """Judge one fact, given as what the call was to bring about and what tmux has."""
    wrong = [] if asked.expected == asked.actual else [asked]
    return findings_on(clause, call, wrong, wrong)


def _it_had_its_effect(call: Call, after: State) -> Iterator[Finding]:
    if call.operation.kind == "create" and call.before:
        yield from _one_thing_is_made(call)
    if call.operation.gives_a_name:
        yield from _name_is_as_given(call)
    if call.operation.kind == "remove" and call.target:
        exists = True if call.target_rows(after) else None
        removal = TmuxDifference(
            call.target[1], EXISTS, None, exists, was_asked=True, was_changed=False
        )
        yield from _is_as_asked("kill.effect", call, removal)
    if call.name == "resize_pane" and "width" in call.args and (row := call.pane_in(after)):
        width = TmuxDifference(
            row.pane, "width", call.args["width"], row.width, was_asked=True, was_changed=True
        )
        # Beside another pane and its border, tmux gives no more than there is room for.
        if row.width == call.args["width"] or call.args["width"] <= row.window_width - 2:
            yield from _is_as_asked("resize.effect", call, width)
    if call.name == "load_buffer" and not has_only_rows(after):
        name = call.answer.fields.get("buffer", call.args["name"])
        text = after.buffers.get(str(name))
        buffer = TmuxDifference(
            TMUX,
            f"buffer {name}",
            call.args["text"],
            text,
            was_asked=True,
            was_changed=text is not None,
        )
        yield from _is_as_asked("buffer.content", call, buffer)


def _an_exit_takes_nothing(
    view: View, step: Step, before: State, after: State
) -> Iterator[Finding]:
    # A server may clear away what it made itself. A second instance made nothing.
    own: set[str] = set()
    if step.server_action == "stop":
        for call in view.calls("create_session"):
            for entity in ENTITIES:
                own.update(call.made(entity))
    found = [change for change in _changes(before, after) if change.id not in own]
    if before.buffers != after.buffers and step.server_action == "visit":
        found.append(ChangedFact(TMUX, "list of buffers", before.buffers, after.buffers))
    return _as_findings("lifecycle.borrowed", step, found)


def _findings_on(view: View, step: Step) -> Iterator[Finding]:
    if isinstance(step, Call):
        if step.name not in FIRST_OPERATIONS:
            return
        if step.after and step.answer.is_done and step.expect.outcome != "refusal":
            yield from _it_had_its_effect(step, step.after)
        yield from _nothing_else_changed(view, step)
    elif step.server_action in ("stop", "visit") and step.before and step.after:
        yield from _an_exit_takes_nothing(view, step, step.before, step.after)


@check(*_CLAUSES)
def steps_with_no_twin_keep_the_rules(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step, Call) and crashed_tmux(view, step):
            reason = "tmux before 3.4 crashes on a paste into a dead pane"
            yield unsupported("state.unchanged", step, reason)
        if has_twin(step):
            continue
        for finding in _findings_on(view, step):
            if finding.status == "held":
                finding = replace(finding, note=_NO_TWIN)
            yield finding
