"""What a twin cannot mirror, before and after each step: text, keys, files and processes."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.checks.lifecycle import is_a_tmux_client
from harness.checks.twin import clause_for_leftovers
from harness.checks.without_twin import crashed_tmux, under_former_names
from harness.evidence.facts import facts_of, has_twin
from harness.evidence.findings import Finding, broken, check, declared, held, verdict
from harness.evidence.lines import holds
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View
from harness.model.tmux import PaneRow, State, helpers_in, rows_with
from harness.operations.input import synchronized_with

# Runtimes write here by themselves, whatever the server does.
_CACHES = ("<home>/.*", "<tmp>/hsperfdata_*", "<tmp>/.dotnet*", "<tmp>/node-compile-cache*")
_CALLS_THAT_SHOW_A_LEAK = 5
_STEP_CLAUSES = {"start": "startup.unchanged", "stop": "lifecycle.borrowed"}
_STEP_CLAUSES["visit"] = "lifecycle.borrowed"


def _judged_steps(view: View) -> Iterator[tuple[Step, State, State]]:
    for step in view.steps:
        if not has_twin(step) or not step.before or not step.after:
            continue
        if isinstance(step, Call):
            is_excused = takes_empty_id_for_current(view, step) or crashed_tmux(view, step)
            if step.answer.status != "silence" and not is_excused:
                yield step, step.before, step.after
        elif "server" in step.spec:
            if step.spec["server"] != "start" or view.starts_a_server(step):
                yield step, step.before, step.after
        elif "probe" in step.spec and view.is_read_only(step):
            yield step, step.before, step.after


def _clause_and_opening(step: Step) -> tuple[str, str]:
    if isinstance(step, Call):
        refused = f"{step.name} was refused, and yet"
        return "state.unchanged", refused if step.declined else f"after {step.name},"
    if "server" in step.spec:
        moment = "started" if step.spec["server"] == "start" else "exited"
        return _STEP_CLAUSES[step.spec["server"]], f"when the server {moment},"
    return "readonly.unchanged", "after the read-only tools,"


@check("state.unchanged", "readonly.unchanged", "startup.unchanged", "lifecycle.borrowed")
def no_other_pane_is_touched(view: View) -> Iterator[Finding]:
    for step, before, after in _judged_steps(view):
        if step.does_during("tmux", "stop_tmux"):
            continue
        found = []
        for old in {row["pane"]: row for row in before["rows"]}.values():
            for new in rows_with(after, "pane", old["pane"])[:1]:
                found += _changes_in_pane(view, step, old, new)
        may_run = "arguments" in step.expect
        if isinstance(step, Call):  # a pane that is started again runs its first command again
            may_run = (may_run or step.operation.does_in_tmux("respawn-pane")) and not step.declined
        if before["witness"].get("args") != after["witness"].get("args") and not may_run:
            found.append("record-args was run")
        if _all_of(before.get("decoy")) != _all_of(after.get("decoy")):
            found.append("the tmux on the default socket changed")
        clause, opening = _clause_and_opening(step)
        summary = f"{opening} " + "; ".join(found[:3])
        finding = verdict(clause, step, not found, summary, "no change", found)
        yield under_former_names(view, step, finding.in_detail(sorted(found)))


def _all_of(state: State | None) -> object:
    return state and (facts_of(state), state["screens"], [row["pid"] for row in state["rows"]])


def _changes_in_pane(view: View, step: Step, old: PaneRow, new: PaneRow) -> list[str]:
    assert step.before and step.after
    pane = old["pane"]
    was, now = step.before["screens"][pane], step.after["screens"][pane]
    if isinstance(step, Call) and pane in _panes_to_change(view, step):
        # tmux drops the oldest rows by itself, once a history is full.
        lost_history = not holds(now["history"], was["history"][-10:])
        if step.expect.get("writes_nothing") and lost_history:
            return [f"pane {pane} lost its history"]
        if step.operation.does_in_tmux("respawn-pane"):
            return []
        return [f"pane {pane} has another process"] if old["pid"] != new["pid"] else []
    found = []
    if old["pid"] != new["pid"]:
        found.append(f"pane {pane} has another process")
    if step.before["witness"].get(f"keys-{pane}") != step.after["witness"].get(f"keys-{pane}"):
        found.append(f"keys arrived in pane {pane}")
    is_redrawn = (old["width"], old["height"], old["dead"]) != (
        new["width"],
        new["height"],
        new["dead"],
    )
    has_other_text = was["joined"] != now["joined"] and not is_redrawn
    if has_other_text and pane not in step.fed_panes | view.busy_panes(step):
        found.append(f"the text of pane {pane} changed")
    return found


def _panes_to_change(view: View, call: Call) -> set[str]:
    # A run can only find out by typing that it has to fail.
    if not call.operation.changes_text or (call.declined and call.operation.clause != "run.output"):
        return set()
    panes = {row["pane"] for target in call.targets for row in rows_with(call.before, *target)}
    if not view.declares("synchronized_keys", "stay"):
        panes.update(synchronized_with(call))
    return panes


@check(
    *("state.unchanged", "readonly.unchanged", "read.residue"),
    *("startup.unchanged", "lifecycle.borrowed"),
)
def files_stay_as_they_were(view: View) -> Iterator[Finding]:
    for step, before, after in _judged_steps(view):
        if isinstance(step, Call) and not _is_over(step):
            continue
        if view.busy_panes(step) or (isinstance(step, Call) and _may_write_files(step)):
            continue
        clause, opening = _clause_and_opening(step)
        if isinstance(step, Call):
            clause = clause_for_leftovers(view, step)
        found = _changed_files(view, before, after)
        if step.spec.get("server") == "start":  # it may keep a file of its own while it lives
            found = [each for each in found if "<tmp>/" not in each]
        summary = f"{opening} " + "; ".join(found[:3])
        finding = verdict(clause, step, not found, summary, "no change", found).in_detail(found)
        if all(each.endswith("was left behind") for each in found):
            finding = finding.settled_by("the files under keeps_files")
        yield under_former_names(view, step, finding, of_settings=True).judging("writes_nothing")


def _is_over(call: Call) -> bool:
    """Whether nothing of it can still be under way."""
    fields = call.answer.fields
    gave_up = call.expect.get("timed_out") or fields.get("timed_out") or call.expect.get("ended")
    return not (call.abandoned or gave_up or call.does_during("cancel", "stop_tmux"))


def _may_write_files(call: Call) -> bool:
    if call.expect.get("writes_nothing"):
        return False
    is_to_a_recorder = call.before and f"keys-{call.args.get('pane')}" in call.before["witness"]
    types_into_a_program = call.operation.kind == "input" and not is_to_a_recorder
    return types_into_a_program or "command" in call.args or "file" in call.args


def _changed_files(view: View, before: State, after: State) -> list[str]:
    old, new = _files(view, before), _files(view, after)
    if old == new:
        return []
    kept = (*_CACHES, *view.conventions.get("keeps_files", []))
    found = set()
    for path in old.keys() | new.keys():
        name = view.steady(path)
        if path not in old and not any(fnmatch.fnmatchcase(name, each) for each in kept):
            found.add(f"{_without_random_part(name)} was left behind")
        elif path in old and old[path] != new.get(path, 0):  # only the user's have a checksum
            found.add(f"{name} was {'changed' if path in new else 'removed'}")
    return sorted(found)


def _files(view: View, state: State) -> dict[str, int]:
    project = view.recording["places"]["project"]
    in_project = {f"{project}/{name}": crc or 1 for name, crc in state["files"].items()}
    return state["other_files"] | in_project


def _without_random_part(path: str) -> str:
    """A temporary file's name differs on each run, so only its folder and its ending stay."""
    folder, _, name = path.partition("/")
    ending = re.search(r"\.[a-z]{1,4}$", name)
    return f"a file {folder}/*{ending[0] if ending else ''}" if folder == "<tmp>" else path


@check("process.residue")
def nothing_is_left_running(view: View) -> Iterator[Finding]:
    has_reported_a_client = False
    for step, before, after in _judged_steps(view):
        if "server" in step.spec or "release" in step.observed or step.does_during("tmux"):
            continue
        if isinstance(step, Call) and not _is_over(step):
            continue
        left = [each["command"] for each in helpers_in(after)[len(helpers_in(before)) :]]
        if isinstance(step, Call) and step.operation.does_in_tmux("pipe-pane"):
            left = []  # a pipe is a process that is meant to stay
        clients = after["clients"] - before["clients"]
        if clients <= 0 and left and all(map(is_a_tmux_client, left)):
            clients = len(left)  # one that waits on a channel is attached to no session
        observing = view.observers_among(step)
        if clients <= 0:
            opening = _clause_and_opening(step)[1]
            summary = f"{opening} a process that the server started is still running"
            yield verdict("process.residue", step, not left, summary, [], left)
        elif clients <= len(observing):
            if "settings" in after:  # said once, where a scenario is about it
                yield declared("process.residue", step, "keeps_observer", observing[0])
        elif not has_reported_a_client:  # process.leak tells if they pile up
            has_reported_a_client = True
            yield _kept_client(view, step, left)


def _kept_client(view: View, step: Step, left: list[str]) -> Finding:
    """In the same words after any tool, since it is one habit of the server's."""
    name = step.name if isinstance(step, Call) else "a read-only tool"
    summary = f"{name} leaves a tmux client running"
    finding = broken("process.residue", step, summary, [], left)
    if not view.observers_among(step):
        finding = finding.settled_by("the tool under keeps_observer")
    earlier = f"{_clause_and_opening(step)[1]} tmux has another client"
    clause = clause_for_leftovers(view, step) if isinstance(step, Call) else "readonly.unchanged"
    if clause == "state.unchanged":
        clause = "process.residue"
    return finding.formerly(clause, earlier)


@check("process.leak")
def repeated_calls_leak_nothing(view: View) -> Iterator[Finding]:
    """One call may open what later ones reuse. A leak grows with every call."""
    by_operation: dict[str, list[Call]] = defaultdict(list)
    for call in view.calls():
        if call.before and call.after and "descriptors" in call.after and _is_over(call):
            by_operation[call.name].append(call)
    for name, calls in by_operation.items():
        if len(calls) < _CALLS_THAT_SHOW_A_LEAK:
            continue
        growing = set(_held(calls[0].after))
        for call in calls[-_CALLS_THAT_SHOW_A_LEAK + 1 :]:
            before, after = _held(call.before), _held(call.after)
            growing = {kind for kind in growing if after[kind] > before[kind]}
        if growing:
            summary = f"each {name} leaves more {' and '.join(sorted(growing))} behind"
            yield broken(
                "process.leak", calls[-1], summary, _held(calls[0].before), _held(calls[-1].after)
            )
        else:
            yield held("process.leak", calls[-1])


def _held(state: State | None) -> dict[str, int]:
    assert state
    return {
        "open descriptors": state["descriptors"],
        "zombie processes": state["zombies"],
        "processes": len(helpers_in(state)),
    }


@check("pane.flows")
def tmux_goes_on_reading_every_pane(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if "feed" in step.spec and step.before and step.before.get("clients"):
            summary = "while the server's client is attached, tmux stops reading another pane"
            yield verdict("pane.flows", step, "stalled" not in step.observed, summary)
