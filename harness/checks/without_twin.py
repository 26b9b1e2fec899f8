"""Hand-written rules for a step that has no twin: an old recording, or a docs transcript.

They cover the operations of format 1, and no operation is to be added. Their titles stay as they
are, because baselines name faults by them.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from harness.contract.operations import FIRST_OPERATIONS
from harness.evidence.facts import has_twin
from harness.evidence.findings import Finding, check, declared, unsupported, verdict
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View, steady_length
from harness.model.tmux import ENTITIES, Entity, State, rows_with
from harness.operations.placement import side_of
from harness.support.text import brief, count
from harness.support.versions import tmux_order

_CLAUSES = (
    *("create.effect", "split.effect", "name.exact", "kill.effect", "resize.effect"),
    *("buffer.content", "state.unchanged", "readonly.unchanged", "read.residue"),
    *("lifecycle.borrowed", "process.residue"),
)
_NO_TWIN = "judged without a twin"
_ASPECTS: dict[Entity, tuple[str, ...]] = {
    "session": ("session_name",),
    "window": ("window_name", "window_width", "window_height", "layout"),
    "pane": ("window", "left", "top", "width", "height", "active", "pid", "dead", "in_mode"),
}
_WORDS = {"current_window", *(aspect for each in _ASPECTS.values() for aspect in each)}
_SHAPE = {"layout", "left", "top", "width", "height", "active", "text"}

Facts = dict[tuple[str, str], Any]  # by id and aspect


class Change(NamedTuple):
    id: str
    aspect: str
    old: Any
    new: Any

    def __str__(self) -> str:
        if self.aspect == "exists":
            return f"{self.id} {'appeared' if self.new else 'disappeared'}"
        aspect = self.aspect.replace("_", " ") if self.aspect in _WORDS else self.aspect
        return f"{aspect} of {self.id} changed"


def _facts(state: Mapping[str, Any]) -> Facts:
    facts: Facts = {}
    for row in state["rows"]:
        for entity, aspects in _ASPECTS.items():
            facts[row[entity], "exists"] = True
            facts |= {(row[entity], aspect): row[aspect] for aspect in aspects if aspect in row}
        if row.get("renames_itself"):
            facts[row["window"], "window_name"] = "(automatic)"
        facts.setdefault((row["session"], "windows"), {})[row["window"]] = row.get("window_index")
        if row.get("window_active"):
            facts[row["session"], "current_window"] = row["window"]
    for pane, screen in state.get("screens", {}).items():
        facts[pane, "text"] = screen["joined"]
        facts[pane, "keys"] = state.get("witness", {}).get(f"keys-{pane}")
    facts["record-args", "arguments"] = state.get("witness", {}).get("args")
    facts["the other tmux", "state"] = "decoy" in state and list(_facts(state["decoy"]).items())
    return facts


def changes(before: State, after: State) -> list[Change]:
    """What differs. A thing that came or went is one change, whatever its aspects."""
    old, new = _facts(before), _facts(after)
    return [
        Change(id, aspect, old.get((id, aspect)), new.get((id, aspect)))
        for id, aspect in {**old, **new}
        if old.get((id, aspect)) != new.get((id, aspect))
        and (aspect == "exists" or old.get((id, "exists")) == new.get((id, "exists")))
    ]


def _doomed(call: Call) -> set[str]:
    """The ids that go when the target goes."""
    rows = call.before["rows"] if call.before else []
    hit = rows_with(call.before, *call.target) if call.target else []
    spared = {row[entity] for row in rows if row not in hit for entity in _ASPECTS}
    return {row[entity] for row in hit for entity in _ASPECTS} - spared


def _is_allowed(call: Call, change: Change) -> bool:
    id, aspect = change.id, change.aspect
    target = call.target[1] if call.target else None
    rows = rows_with(call.before, *call.target) if call.target else []
    if aspect == "text" and id in call.fed_panes:
        return True
    if call.name == "run" and (id, aspect) == (target, "text"):
        return True  # a run can only find out by typing that it has to fail
    if call.declined and not call.expect.get("short_lived"):
        return False
    if aspect == "arguments":
        return "arguments" in call.expect  # witness.arguments says whether they are the right ones
    kind, about = call.operation.kind, call.operation.about
    if aspect == "exists":
        return kind == "create" if change.new else kind == "remove" and id in _doomed(call)
    if kind == "input":
        return id == target and aspect in ("text", "keys", "in_mode")
    if call.name.startswith("rename_"):
        return id == target and aspect == f"{about}_name"
    if kind == "read" or not rows:
        return False
    if aspect in ("windows", "current_window"):
        # Grouped sessions share their windows, so they follow.
        linked = [each for row in rows for each in rows_with(call.before, "window", row["window"])]
        moves_windows = about == "window" or rows[0]["window"] in _doomed(call)
        return about != "session" and moves_windows and id in (row["session"] for row in linked)
    neighbours = rows_with(call.before, "window", rows[0]["window"])
    in_window = id == rows[0]["window"] or id in (row["pane"] for row in neighbours)
    return about == "pane" and in_window and aspect in _SHAPE


def _describe(clause: str, step: Step, name: str, found: list[Change]) -> Finding:
    expected = {f"{each.id} {each.aspect}": each.old for each in found[:10]}
    actual = {f"{each.id} {each.aspect}": each.new for each in found[:10]}
    summary = f"{name}: " + "; ".join(map(str, found[:3]))
    every_change = sorted(str(change) for change in found)
    return verdict(clause, step, not found, summary, expected, actual).in_detail(every_change)


def crashed_tmux(view: View, call: Call) -> bool:
    into_a_dead_pane = "paste" in call.name and call.pane_in(call.before).get("dead")
    is_old = tmux_order(view.recording["cell"]["tmux"]) < tmux_order("3.4")
    return bool(is_old and into_a_dead_pane and call.after and not call.after["rows"])


def _nothing_else_changed(view: View, call: Call) -> Iterator[Finding]:
    if call.does_during("tmux", "stop_tmux") or call.answer.status == "silence":
        return
    if takes_empty_id_for_current(view, call) and call.answer.status == "success":
        return  # call.refused counts it apart
    if not call.before or not call.after or crashed_tmux(view, call):
        return
    busy = view.busy_panes(call)
    found = [
        change
        for change in changes(call.before, call.after)
        if not _is_allowed(call, change) and not (change.aspect == "text" and change.id in busy)
    ]
    refused = call.answer.status == "refusal"
    yield _describe("state.unchanged", call, call.name + (" was refused" * refused), found)


def _residue(before: State, after: State) -> list[Change]:
    """Changes that no pane shows: options, environments, hooks, clients, buffers and files."""
    found = []
    for shown_by, lines in before["settings"].items():
        now = after["settings"].get(shown_by, lines)
        names = {line.lstrip("-").replace("=", " ").split(" ")[0] for line in set(lines) ^ set(now)}
        if names:
            old, new = sorted(set(lines) - set(now)), sorted(set(now) - set(lines))
            found.append(Change(f"`{shown_by}`", ", ".join(sorted(names)), old, new))
    if before["clients"] < after["clients"]:
        found.append(Change("tmux", "clients", before["clients"], after["clients"]))
    if before["buffers"] != after["buffers"]:
        found.append(Change("tmux", "buffers", before["buffers"], after["buffers"]))
    if before["files"] != after["files"]:
        found.append(Change("the project", "files", before["files"], after["files"]))
    return found


def _reads_leave_no_trace(view: View, step: Step) -> Iterator[Finding]:
    if not step.before or not step.after or not step.exchanges:
        return
    if "settings" not in step.before or "settings" not in step.after:
        return
    found = _residue(step.before, step.after)
    clients = [change for change in found if change.aspect == "clients"]
    found = [change for change in found if change.aspect != "clients"]
    name = step.name if isinstance(step, Call) else "the read-only tools"
    observing = view.observers_among(step)
    if 0 < step.after["clients"] - step.before["clients"] <= len(observing):
        yield declared("process.residue", step, "keeps_observer", observing[0])
    elif view.is_read_only(step) or (isinstance(step, Call) and step.operation.kind == "read"):
        kept = _describe("process.residue", step, name, clients)
        kept = kept.formerly("readonly.unchanged").formerly("read.residue")
        yield kept.settled_by("the tool under keeps_observer")
    if view.is_read_only(step):
        if not isinstance(step, Call):
            found += changes(step.before, step.after)
        yield _describe("readonly.unchanged", step, name, found)
        found = []  # one fault, one finding
    if isinstance(step, Call) and step.operation.kind == "read":
        yield _describe("read.residue", step, step.name, found)


def _one_thing_is_made(call: Call) -> Iterator[Finding]:
    about, clause = call.operation.about, call.operation.clause
    if call.expect.get("short_lived"):
        left = call.made("pane")
        summary = f"{call.name} ran a command that ends at once, and its pane is still there"
        yield verdict(clause, call, not left, summary, [], left).judging("short_lived")
        return
    wanted = {"session": int(about == "session"), "window": int(about != "pane"), "pane": 1}
    made = {entity: len(call.made(entity)) for entity in reversed(ENTITIES)}
    gained = ", ".join(count(number, entity) for entity, number in made.items())
    summary = f"{call.name} reported success; tmux gained {gained}"
    yield verdict(clause, call, made == wanted, summary, wanted, made)
    if not (row := call.new_row):
        return
    if call.target:
        parent: Entity = "window" if about == "pane" else "session"
        right = {each[parent] for each in rows_with(call.before, *call.target)}
        got = {each[parent] for each in rows_with(call.after, "pane", row["pane"])}
        summary = f"{call.name} put the new {about} in another {parent}"
        yield verdict(clause, call, right & got, summary, sorted(right), sorted(got))
    if "direction" in call.args:
        old, asked = call.pane_in(call.after), call.args["direction"]
        side = side_of(row, old) if old else None
        summary = f"asked for {asked}, and the new pane is {side}"
        yield verdict(clause, call, side == asked, summary, asked, side)


def _name_is_as_given(call: Call) -> Iterator[Finding]:
    if call.operation.kind == "create":
        row = call.new_row
    else:
        row = next(iter(rows_with(call.after, *call.target or ("", ""))), None)
    if row and "name" in call.args:
        wanted = call.observed.get("stored_name", call.args["name"])
        got = row["session_name"] if call.operation.about == "session" else row["window_name"]
        shape = re.sub(r"\d+", "N", got)  # an expanded format may hold a pid
        summary = f"{call.name} asked for {brief(call.args['name'])}; tmux has {brief(shape)}"
        yield verdict("name.exact", call, got == wanted, summary, wanted, got).in_detail(shape)


def _it_had_its_effect(call: Call, after: State) -> Iterator[Finding]:
    if call.operation.kind == "create" and call.before:
        yield from _one_thing_is_made(call)
    if call.operation.gives_a_name:
        yield from _name_is_as_given(call)
    if call.operation.kind == "remove" and call.target:
        entity, id = call.target
        summary = f"{call.name} reported success, but tmux still has {entity} {id}"
        is_gone = not rows_with(after, entity, id)
        yield verdict("kill.effect", call, is_gone, summary, f"no {id}", f"{id} is still there")
    if call.name == "resize_pane" and "width" in call.args and (row := call.pane_in(after)):
        asked, got = call.args["width"], row["width"]
        summary = f"asked for {asked} columns; the pane has {got}"
        yield verdict("resize.effect", call, got == asked, summary, asked, got)
    if call.name == "load_buffer" and "buffers" in after:
        name = call.answer.fields.get("buffer", call.args["name"])
        wanted, text = call.args["text"], after["buffers"].get(str(name))
        summary = f"the buffer holds {brief(text, 40)}, not {brief(wanted, 40)}"
        found = verdict("buffer.content", call, text == wanted, summary, wanted, text)
        yield found.in_detail(text, steady_length(text or ""))


def _an_exit_takes_nothing(view: View, step: Step, before: State, after: State) -> Finding:
    # A server may clear away what it made itself. A second instance made nothing.
    own = set()
    for call in view.calls("create_session") if step.spec["server"] == "stop" else ():
        own |= {id for entity in ENTITIES for id in call.made(entity)}
    found = [str(change) for change in changes(before, after) if change.id not in own]
    if before["buffers"] != after["buffers"] and step.spec["server"] == "visit":
        found.append("another instance's buffers changed")
    summary = "when the server exited: " + "; ".join(found[:3])
    outcome = verdict("lifecycle.borrowed", step, not found, summary, "no change", found)
    return outcome.in_detail(sorted(found))


def _findings_on(view: View, step: Step) -> Iterator[Finding]:
    if isinstance(step, Call):
        if step.name not in FIRST_OPERATIONS:
            return
        if step.after and step.answer.is_done and step.expect.get("outcome") != "refusal":
            yield from _it_had_its_effect(step, step.after)
        yield from _nothing_else_changed(view, step)
    elif step.spec.get("server") in ("stop", "visit") and step.before and step.after:
        yield _an_exit_takes_nothing(view, step, step.before, step.after)
    yield from _reads_leave_no_trace(view, step)


@check(*_CLAUSES)
def steps_with_no_twin_keep_the_rules(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step, Call) and crashed_tmux(view, step):
            reason = "tmux before 3.4 crashes on a paste into a dead pane"
            yield unsupported("state.unchanged", step, reason)
        for finding in () if has_twin(step) else _findings_on(view, step):
            is_silent = finding.status == "held" and not finding.summary
            yield replace(finding, summary=_NO_TWIN) if is_silent else finding


def under_former_names(
    view: View, step: Step, finding: Finding, of_settings: bool = False
) -> Finding:
    """So that a baseline entry that was written for these rules excuses the same fault."""
    if finding.status != "broken":
        return finding
    old = [each for each in _findings_on(view, step) if each.status == "broken"]
    if of_settings:  # these rules saw settings only after a read or an exit
        old = [each for each in old if each.clause == finding.clause != "state.unchanged"]
    elif finding.clause == "name.exact":
        old = [each for each in old if each.clause == "name.exact"]
    elif isinstance(step, Call):
        old = [each for each in old if each.clause in (step.operation.clause, "state.unchanged")]
    for each in old:
        finding = finding.formerly(each.clause, each.summary)
    return finding
