"""What one step did to tmux and to its panes, in words."""

import difflib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.evidence.facts import EXISTS, TmuxDifference, differences_from_twin, facts_of, has_twin
from harness.evidence.view import Call, Step
from harness.findings.wording.tmux import thing_in_words
from harness.model.state import PaneRow, State, new_ids, rows_with
from harness.support.text import brief

WHOLE = sys.maxsize  # a limit that shortens nothing
# These follow from other changes, or are told with the pane.
_IMPLIED_ASPECTS = ("last window", "last pane", "position")
_MOST_LINES_COMPARED = 200

Cleaner = Callable[[str], str]  # it makes a text fit to be shown on one line


@dataclass(frozen=True)
class PaneEffect:
    """What a step did to one pane, or what it found there."""

    label: str  # its id and its program
    notes: list[str]  # its state after the step
    lines: list[str]  # the text that it gained; if none, what it showed to a call that read it
    typed: str  # what its program wrote down as received
    changed: bool


@dataclass(frozen=True)
class StepEffects:
    """All that a step did to tmux. Nothing is shortened, so that it is shortened only once."""

    changes: list[str] | None = None  # None where the recording has no state to compare
    panes: list[PaneEffect] = field(default_factory=list)
    twin: list[str] = field(default_factory=list)  # where tmux and its twin disagree


def effects_of(step: Step, is_live: bool, clean: Cleaner) -> StepEffects:
    twin = [clean(each) for each in _disagreements_with_twin(step)]
    # A transcript's states hold too little to say what changed.
    if not is_live or step.before is None or step.after is None:
        return StepEffects(twin=twin)
    changes = [clean(each) for each in _changes(step.before, step.after)]
    return StepEffects(changes, _panes(step, step.before, step.after, clean), twin)


def _changes(before: State, after: State) -> list[str]:
    """What appeared or went, and then what changed about the things that stayed."""
    old_facts, new_facts = facts_of(before), facts_of(after)
    # A tmux that starts or ends takes its whole environment with it.
    ran_throughout = bool(before.rows and after.rows)
    came_or_went = []
    altered = []
    for owner, aspect in old_facts | new_facts:
        old, new = old_facts.get((owner, aspect)), new_facts.get((owner, aspect))
        if old == new or aspect in _IMPLIED_ASPECTS:
            continue
        difference = TmuxDifference(owner, aspect, old, new, False, was_changed=True)
        stayed = old_facts.get((owner, EXISTS)) == new_facts.get((owner, EXISTS))
        if aspect == EXISTS:
            came_or_went.append(_came_or_went(difference, new_facts.get((owner, "name"))))
        elif ran_throughout and stayed:
            altered.append(difference)

    sentences = list(came_or_went)
    for difference in altered:
        if came_or_went and difference.aspect.startswith("list of"):
            continue  # the list would only say the same again
        thing = thing_in_words(difference)
        if difference.actual is None:
            sentences.append(f"{thing} was removed")
        else:
            sentences.append(f"{thing} became {brief(difference.actual, WHOLE)}")
    return sentences


def _came_or_went(difference: TmuxDifference, name: object) -> str:
    thing = thing_in_words(difference)
    if name:
        thing += f" {brief(name)}"
    return f"{thing} appeared" if difference.actual else f"{thing} went"


def _disagreements_with_twin(step: Step) -> list[str]:
    if not has_twin(step):
        return []
    if refusal := step.log.twin_refused:
        if isinstance(step, Call) and step.answer.is_done:
            return [f"the twin refused: {refusal.strip()}"]
        return []
    sentences = []
    for difference in differences_from_twin(step):
        thing = thing_in_words(difference)
        if difference.aspect == EXISTS:
            where = "tmux" if difference.actual else "the twin"
            sentences.append(f"{thing} is only in {where}")
        else:
            in_tmux, in_twin = _value(difference.actual), _value(difference.expected)
            sentences.append(f"{thing} is {in_tmux} in tmux, and {in_twin} in the twin")
    return sentences


def _value(value: object) -> str:
    return "not set" if value is None else brief(value, WHOLE)


def _panes(step: Step, before: State, after: State, clean: Cleaner) -> list[PaneEffect]:
    """The panes that the step changed or made, and its targets if there is something to say."""
    targets = []
    is_about_text = False
    if isinstance(step, Call):
        targets = [id for kind, id in step.targets if kind == "pane"]
        is_about_text = step.operation.kind in ("read", "input")
    made = new_ids(before, after, "pane")

    effects = []
    for pane in dict.fromkeys([*targets, *made, *after.screens]):
        rows = rows_with(after, "pane", pane)
        if not rows:  # the step removed it
            continue
        lines = _lines_gained(before, after, pane)
        typed = _keys_received(before, after, pane)
        changed = bool(lines or typed or pane in made)
        if not changed and pane not in targets:
            continue
        if not changed and is_about_text and pane in after.screens:
            lines = _without_blanks(after.screens[pane].visible)
        notes = _notes_on(rows[0], is_new=pane in made)
        if changed or lines or notes:
            label = clean(f"{pane} {rows[0].command}".strip())
            notes, lines = list(map(clean, notes)), list(map(clean, lines))
            effects.append(PaneEffect(label, notes, lines, typed, changed))
    return effects


def _notes_on(row: PaneRow, is_new: bool) -> list[str]:
    notes = []
    if row.dead:
        notes.append("dead")
    if row.input_off:
        notes.append("input off")
    if row.mode:
        notes.append(row.mode)
    if is_new:
        notes.append(f"in {row.path}")
    return notes


def _keys_received(before: State, after: State, pane: str) -> str:
    """What the pane's program wrote down during the step, as a JSON string, or else ""."""
    old = before.witness.get(f"keys-{pane}", "")
    new = after.witness.get(f"keys-{pane}", "")
    if new == old:
        return ""
    return brief(new.removeprefix(old), WHOLE)


def _lines_gained(before: State, after: State, pane: str) -> list[str]:
    old, new = before.screens.get(pane), after.screens.get(pane)
    if new is None or new == old:
        return []
    # Only the end is ever shown, and comparing a long history is slow.
    old_lines = old.joined[-_MOST_LINES_COMPARED:] if old else []
    new_lines = new.joined[-_MOST_LINES_COMPARED:]
    gained = []
    for tag, _, _, start, end in difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            gained += _without_blanks(new_lines[start:end])
    return gained


def _without_blanks(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]
