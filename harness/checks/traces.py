"""What a twin cannot mirror, before and after each step: text, keys, files and processes."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterator

from harness.checks.lifecycle import is_a_tmux_client
from harness.checks.twin import clause_for_leftovers
from harness.checks.without_twin import crashed_tmux
from harness.evidence.facts import facts_of, has_twin
from harness.evidence.lines import contains_lines
from harness.evidence.refusals import takes_empty_id_for_current
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, broken, check, declared, held, unsupported, verdict
from harness.model.scenario import FeedStep, ProbeStep, ServerStep
from harness.model.state import PaneRow, State, helpers_in, rows_with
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
        elif isinstance(step.spec, ServerStep):
            if step.spec.server != "start" or view.starts_a_server(step):
                yield step, step.before, step.after
        elif isinstance(step.spec, ProbeStep) and view.is_read_only(step):
            yield step, step.before, step.after


def _clause_for(step: Step) -> str:
    if isinstance(step, Call):
        return "state.unchanged"
    if isinstance(step.spec, ServerStep):
        return _STEP_CLAUSES[step.spec.server]
    return "readonly.unchanged"


@check("state.unchanged", "readonly.unchanged", "startup.unchanged", "lifecycle.borrowed")
def no_other_pane_is_touched(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if view.live and view.recording.twin is None and view.is_read_only(call):
            yield unsupported("readonly.unchanged", call, "it needs a recording with a twin")
    for step, before, after in _judged_steps(view):
        if step.does_during("tmux", "stop_tmux"):
            continue
        clause = _clause_for(step)
        yield held(clause, step)
        for pane, old in {row.pane: row for row in before.rows}.items():
            for new in rows_with(after, "pane", pane)[:1]:
                for aspect in _changes_in_pane(view, step, old, new):
                    yield broken(clause, step, "side-effect", aspect, pane=pane)
        has_run = before.witness.get("args") != after.witness.get("args")
        if has_run and not _may_run_the_fixture(step):
            yield broken(clause, step, "side-effect", "program")
        if _all_of(before.decoy) != _all_of(after.decoy):
            yield broken(clause, step, "side-effect", "other tmux")


def _may_run_the_fixture(step: Step) -> bool:
    if not isinstance(step, Call):
        return step.expect.arguments is not None
    # A pane that is started again runs its first command again.
    starts_it = step.expect.arguments is not None or step.operation.does_in_tmux("respawn-pane")
    return starts_it and not step.declined


def _all_of(state: State | None) -> object:
    return state and (facts_of(state), state.screens, [row.pid for row in state.rows])


def _changes_in_pane(view: View, step: Step, old: PaneRow, new: PaneRow) -> list[str]:
    """The aspects in which the pane has changed, and should not have."""
    assert step.before and step.after
    pane = old.pane
    was, now = step.before.screens[pane], step.after.screens[pane]
    if isinstance(step, Call) and pane in _panes_to_change(view, step):
        # tmux drops the oldest rows by itself, once a history is full.
        lost_history = not contains_lines(now.history, was.history[-10:])
        if step.expect.writes_nothing and lost_history:
            return ["history"]
        if step.operation.does_in_tmux("respawn-pane"):
            return []
        return ["process"] if old.pid != new.pid else []
    found = []
    if old.pid != new.pid:
        found.append("process")
    if step.before.witness.get(f"keys-{pane}") != step.after.witness.get(f"keys-{pane}"):
        found.append("keys")
    is_resized = (old.width, old.height) != (new.width, new.height)
    is_redrawn = is_resized or old.dead != new.dead
    has_other_text = was.joined != now.joined and not is_redrawn
    if has_other_text and pane not in step.fed_panes | view.busy_panes(step):
        found.append("text")
    return found


def _panes_to_change(view: View, call: Call) -> set[str]:
    # A run can only find out by typing that it has to fail.
    if not call.operation.changes_text or (call.declined and call.operation.clause != "run.output"):
        return set()
    panes = {row.pane for target in call.targets for row in rows_with(call.before, *target)}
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
        clause = clause_for_leftovers(view, step) if isinstance(step, Call) else _clause_for(step)
        for finding in _changed_files(view, clause, step, before, after):
            yield finding.judging("writes_nothing")


def _is_over(call: Call) -> bool:
    """Whether nothing of it can still be under way."""
    fields = call.answer.fields
    gave_up = call.expect.timed_out or fields.get("timed_out") or call.expect.ended
    return not (call.abandoned or gave_up or call.does_during("cancel", "stop_tmux"))


def _may_write_files(call: Call) -> bool:
    if call.expect.writes_nothing:
        return False
    is_to_a_recorder = call.before and f"keys-{call.args.get('pane')}" in call.before.witness
    types_into_a_program = call.operation.kind == "input" and not is_to_a_recorder
    return types_into_a_program or "command" in call.args or "file" in call.args


def _changed_files(
    view: View, clause: str, step: Step, before: State, after: State
) -> Iterator[Finding]:
    yield held(clause, step)
    old, new = _files(view, before), _files(view, after)
    if old == new:
        return
    for path in sorted(old):
        if old[path] != new.get(path, 0):  # only the user's files have a checksum
            aspect = "file" if path in new else "removed file"
            yield broken(clause, step, "side-effect", aspect, path=path)
    may_stay = [*_CACHES, *view.conventions.get("keeps_files", [])]
    if step.server_action == "start":  # it may keep a file of its own while it lives
        may_stay.append("<tmp>/*")
    for path in sorted(new.keys() - old.keys()):
        name = view.with_short_paths(path)
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in may_stay):
            aspect = "temporary file" if name.startswith("<tmp>/") else "file"
            found = broken(clause, step, "left-behind", aspect, path=path)
            yield found.settled_by("the files under keeps_files")


def _files(view: View, state: State) -> dict[str, int]:
    project = view.recording.places["project"]
    in_project = {f"{project}/{name}": crc or 1 for name, crc in state.files.items()}
    assert state.other_files is not None
    return state.other_files | in_project


@check("process.residue")
def nothing_is_left_running(view: View) -> Iterator[Finding]:
    has_reported_a_client = False
    for step, before, after in _judged_steps(view):
        if isinstance(step.spec, ServerStep) or step.observed.release or step.does_during("tmux"):
            continue
        if isinstance(step, Call) and not _is_over(step):
            continue
        left = [each.command for each in helpers_in(after)[len(helpers_in(before)) :]]
        if isinstance(step, Call) and step.operation.does_in_tmux("pipe-pane"):
            left = []  # a pipe is a process that is meant to stay
        assert before.clients is not None and after.clients is not None
        clients = after.clients - before.clients
        if clients <= 0 and left and all(map(is_a_tmux_client, left)):
            clients = len(left)  # one that waits on a channel is attached to no session
        observing = view.observers_among(step)
        if clients <= 0:
            yield verdict("process.residue", step, not left, "left-behind", "process", left=left)
        elif clients <= len(observing):
            # It is said where a scenario is about it, so that it marks no other cell.
            if view.recording.cell.scenario.startswith("readonly/"):
                yield declared("process.residue", step, "keeps_observer", observing[0])
        elif not has_reported_a_client:  # process.leak tells if they pile up
            has_reported_a_client = True
            found = broken("process.residue", step, "left-behind", "tmux client")
            yield found if observing else found.settled_by("the tool under keeps_observer")


@check("process.leak")
def repeated_calls_leak_nothing(view: View) -> Iterator[Finding]:
    """One call may open what later ones reuse. A leak grows with every call."""
    by_operation: dict[str, list[Call]] = defaultdict(list)
    for call in view.calls():
        if call.before and call.after and call.after.descriptors is not None and _is_over(call):
            by_operation[call.name].append(call)
    for calls in by_operation.values():
        if len(calls) < _CALLS_THAT_SHOW_A_LEAK:
            continue
        growing = set(_held(calls[0].after))
        for call in calls[-_CALLS_THAT_SHOW_A_LEAK + 1 :]:
            before, after = _held(call.before), _held(call.after)
            growing = {kind for kind in growing if after[kind] > before[kind]}
        yield held("process.leak", calls[-1])
        first, last = _held(calls[0].before), _held(calls[-1].after)
        for kind in sorted(growing):
            yield broken(
                "process.leak",
                calls[-1],
                "left-behind",
                kind,
                expected=first[kind],
                actual=last[kind],
            )


def _held(state: State | None) -> dict[str, int]:
    assert state and state.descriptors is not None and state.zombies is not None
    return {
        "open descriptors": state.descriptors,
        "zombie processes": state.zombies,
        "processes": len(helpers_in(state)),
    }


@check("pane.flows")
def tmux_goes_on_reading_every_pane(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step.spec, FeedStep) and step.before and step.before.clients:
            yield verdict("pane.flows", step, step.observed.stalled is None, "side-effect")
