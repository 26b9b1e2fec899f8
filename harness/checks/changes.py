"""Did anything change that the request gave no leave to change?"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from harness.checks.calls import takes_empty_id_for_current
from harness.evidence.findings import Finding, check, declared, unsupported, verdict
from harness.evidence.view import Call, Step, View, rows_with
from harness.model.recording import State
from harness.model.wire import dig
from harness.support.versions import tmux_order

_ASPECTS = {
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
    hit = rows_with(call.before, *call.target or ("", ""))
    spared = {row[entity] for row in rows if row not in hit for entity in _ASPECTS}
    return {row[entity] for row in hit for entity in _ASPECTS} - spared


def _is_allowed(call: Call, change: Change) -> bool:
    id, aspect = change.id, change.aspect
    target = call.target[1] if call.target else None
    rows = rows_with(call.before, *call.target) if call.target else []
    if aspect == "text" and id in (pane for pane, _ in call.observed.get("fed", [])):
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


def _still_running(view: View, step: Step) -> set[str]:
    """Panes in which an earlier command may yet print something."""
    return {
        call.args["pane"]
        for call in view.calls("run")
        if call.index < step.index
        and (call.answer.status != "success" or call.answer.fields.get("exit_status") is None)
    }


def _describe(clause: str, step: Step, name: str, found: list[Change]) -> Finding:
    expected = {f"{each.id} {each.aspect}": each.old for each in found[:10]}
    actual = {f"{each.id} {each.aspect}": each.new for each in found[:10]}
    summary = f"{name}: " + "; ".join(map(str, found[:3]))
    every_change = sorted(str(change) for change in found)
    return verdict(clause, step, not found, summary, expected, actual).in_detail(every_change)


def _crashed_tmux(view: View, call: Call) -> bool:
    into_a_dead_pane = "paste" in call.name and call.pane_in(call.before).get("dead")
    is_old = tmux_order(view.recording["cell"]["tmux"]) < tmux_order("3.4")
    return bool(is_old and into_a_dead_pane and call.after and not call.after["rows"])


@check("state.unchanged")
def nothing_else_changed(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if not call.before or not call.after or call.does_during("tmux", "stop_tmux"):
            continue
        if call.answer.status == "silence":
            continue  # it may be half done, and its silence is already a failure
        if takes_empty_id_for_current(view, call) and call.answer.status == "success":
            continue  # call.refused counts it apart
        if _crashed_tmux(view, call):
            reason = "tmux before 3.4 crashes on a paste into a dead pane"
            yield unsupported("state.unchanged", call, reason)
            continue
        busy = _still_running(view, call)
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


def observers_among(view: View, step: Step) -> list[str]:
    """The step's tools that the adapter says keep a tmux client attached on purpose."""
    keeping = view.conventions.get("keeps_observer", [])
    return [exchange.tool for exchange in step.exchanges if exchange.tool in keeping]


@check("readonly.unchanged", "read.residue")
def reads_leave_no_trace(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if not step.before or not step.after or "settings" not in step.after or not step.exchanges:
            continue
        tools = [exchange.tool for exchange in step.exchanges]
        found = _residue(step.before, step.after)
        new_clients = step.after["clients"] - step.before["clients"]
        observing = observers_among(view, step)
        if 0 < new_clients <= len(observing):
            found = [change for change in found if change.aspect != "clients"]
            yield declared("read.residue", step, "keeps_observer", observing[0])
        if all(dig(view.tools, tool, "annotations", "readOnlyHint") is True for tool in tools):
            if not isinstance(step, Call):
                found += changes(step.before, step.after)
            name = step.name if isinstance(step, Call) else "the read-only tools"
            yield _describe("readonly.unchanged", step, name, found)
            found = []  # one fault, one finding
        if isinstance(step, Call) and step.operation.kind == "read":
            yield _describe("read.residue", step, step.name, found)
