"""Did a step touch the text, the keys or the program of a pane that it had no business with?"""

from collections.abc import Iterator

from harness.checks.side_effects.steps import clause_for_side_effects, judged_steps
from harness.evidence.facts import facts_of
from harness.evidence.lines import contains_lines
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.scenario import FeedStep
from harness.model.state import PaneRow, State, rows_with
from harness.operations.input import synchronized_with


@check("state.unchanged", "readonly.unchanged", "startup.unchanged", "lifecycle.borrowed")
def no_other_pane_is_touched(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if view.live and view.recording.twin is None and view.is_read_only(call):
            yield unsupported("readonly.unchanged", call, "it needs a recording with a twin")
    for step, before, after in judged_steps(view):
        if step.does_during("tmux", "stop_tmux"):
            continue
        clause = clause_for_side_effects(step)
        yield held(clause, step)
        # A linked pane has several rows, and is judged once.
        old_rows = {row.pane: row for row in before.rows}
        for pane, old in old_rows.items():
            new_rows = rows_with(after, "pane", pane)
            if not new_rows:
                continue  # the twin says whether it was right to go
            for aspect in _changes_in_pane(view, step, old, new_rows[0]):
                yield broken(clause, step, "side-effect", aspect, pane=pane)
        has_run = before.witness.get("args") != after.witness.get("args")
        if has_run and not _may_run_the_fixture(step):
            yield broken(clause, step, "side-effect", "program")
        if _snapshot(before.decoy) != _snapshot(after.decoy):
            yield broken(clause, step, "side-effect", "other tmux")


def _may_run_the_fixture(step: Step) -> bool:
    """Whether the step may cause record-args to be run."""
    if not isinstance(step, Call):
        return step.expect.arguments is not None
    # A pane that is started again runs its first command again.
    starts_it = step.expect.arguments is not None or step.operation.does_in_tmux("respawn-pane")
    return starts_it and not step.declined


def _snapshot(state: State | None) -> object:
    """All that must stay the same in a tmux that the server was not asked to touch."""
    if state is None:
        return None
    return facts_of(state), state.screens, [row.pid for row in state.rows]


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
        if old.pid != new.pid and not step.operation.does_in_tmux("respawn-pane"):
            return ["process"]
        return []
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
    """The panes whose text the call is meant to change."""
    if not call.operation.changes_text:
        return set()
    # A run can only find out by typing that it has to fail, and a disturbed call may be half done.
    may_have_typed = call.operation.clause == "run.output" or call.observed.disturbed_at is not None
    if call.declined and not may_have_typed:
        return set()
    panes: set[str] = set()
    for entity, id in call.targets:
        panes.update(row.pane for row in rows_with(call.before, entity, id))
    if not view.declares("synchronized_keys", "stay"):
        panes.update(synchronized_with(call))
    return panes


@check("pane.flows")
def tmux_goes_on_reading_every_pane(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if isinstance(step.spec, FeedStep) and step.before and step.before.clients:
            yield verdict("pane.flows", step, step.observed.stalled is None, "side-effect")
