"""All that tmux keeps, as facts that can be compared: with the twin's, or with earlier ones."""

import re
from typing import NamedTuple

from harness.evidence.view import Call, Step
from harness.model.state import PaneRow, State, rows_with
from harness.model.tmux import ENTITIES, entity_of

TMUX = "tmux"  # the owner of what belongs to no session, window or pane
EXISTS = "existence"
REMOVED = "(removed)"
_AUTOMATIC_BUFFER = re.compile(r"buffer([0-9]+)")
_SETTINGS = ("option ", "window option ", "hook ", "window hook ", "variable ", "key ", "buffer ")
# If the two differ in these, the same command no longer has the same effect on both.
_STRUCTURE = (EXISTS, "list of windows", "list of panes", "size", "position")

Facts = dict[tuple[str, str], object]  # by owner and aspect


class TmuxDifference(NamedTuple):
    """One fact in which tmux is not as its twin is."""

    owner: str  # a session's, window's or pane's id; or TMUX
    aspect: str  # such as "size", or "option status"
    expected: object  # None for a thing that is absent, or a setting that is as tmux began
    actual: object
    was_asked: bool  # the twin changed in this respect, so the call was to change it too
    was_changed: bool  # tmux changed in this respect

    @property
    def is_setting(self) -> bool:
        """Whether it is about an option, a hook, a variable, a key binding or a buffer."""
        return self.aspect.startswith(_SETTINGS)

    @property
    def is_addition(self) -> bool:
        """Whether something is there that was not before. tmux's own options are always there."""
        if self.expected is not None or self.actual == REMOVED:
            return False
        if self.aspect.startswith(("option ", "window option ")):
            return " @" in self.aspect
        return self.is_setting or self.aspect == EXISTS

    @property
    def part(self) -> str:
        """The part of tmux that differs, by a name that is the same in every run."""
        if self.aspect == EXISTS:
            return entity_of(self.owner)
        if not self.is_setting:
            if self.owner == TMUX:
                return self.aspect
            return f"{entity_of(self.owner)} {self.aspect}"
        (kind,) = [prefix.strip() for prefix in _SETTINGS if self.aspect.startswith(prefix)]
        # A name that a call gave, or that the server made up, may differ from run to run.
        has_a_number = re.search(r"\d", self.aspect)
        if self.was_asked or self.is_addition or kind == "buffer" or has_a_number:
            return kind
        return self.aspect


def facts_of(state: State) -> Facts:
    """Everything in the state that a twin can mirror, flattened for comparing."""
    facts: Facts = {}
    configuration = state.configuration or {}
    windows: dict[str, dict[int, str]] = {}
    panes: dict[str, dict[int | None, str]] = {}
    for row in state.rows:
        facts |= _facts_of_row(row)
        windows.setdefault(row.session, {})[row.window_index] = row.window
        panes.setdefault(row.window, {})[row.pane_index] = row.pane
        # Until it is given a name, a window is called after its program, which the twin lacks.
        if configuration.get(row.window, {}).get("option automatic-rename") == "off":
            facts[row.window, "name"] = row.window_name
    for session, its_windows in windows.items():
        entries = [f"{index}:{window}" for index, window in its_windows.items()]
        facts[session, "list of windows"] = " ".join(entries)
    for window, its_panes in panes.items():
        facts[window, "list of panes"] = " ".join(its_panes.values())
    for owner, settings in configuration.items():
        for name, value in settings.items():
            facts[owner, name] = REMOVED if value is None else value
    for name, text in _buffers(state).items():
        facts[TMUX, f"buffer {name}"] = text
    facts[TMUX, "list of attached clients"] = " ".join(state.attached or [])
    return facts


def _facts_of_row(row: PaneRow) -> Facts:
    session, window, pane = row.session, row.window, row.pane
    facts: Facts = {(row.id_of(entity), EXISTS): True for entity in ENTITIES}
    facts[session, "name"] = row.session_name
    if row.window_active:
        facts[session, "current window"] = window
    if row.window_last:
        facts[session, "last window"] = window
    facts[window, "size"] = f"{row.window_width}x{row.window_height}"
    facts[window, "zoom"] = "on" if row.zoomed else "off"
    if row.active:
        facts[window, "active pane"] = pane
    if row.last:
        facts[window, "last pane"] = pane
    if row.marked:
        facts[TMUX, "marked pane"] = pane
    facts[pane, "position"] = f"{row.left},{row.top}"
    facts[pane, "size"] = f"{row.width}x{row.height}"
    facts[pane, "program"] = "dead" if row.dead else "alive"
    facts[pane, "mode"] = row.mode or "none"
    facts[pane, "title"] = row.title
    facts[pane, "pipe"] = "open" if row.piped else "closed"
    facts[pane, "input"] = "off" if row.input_off else "on"
    return facts


def _buffers(state: State) -> dict[str, str]:
    """The text of each buffer, by a name that is the same in tmux and in its twin."""
    # tmux never reuses the number of an automatic buffer, so those are named by their order.
    named = {}
    numbered = {}
    for name, text in state.buffers.items():
        if found := _AUTOMATIC_BUFFER.fullmatch(name):
            numbered[int(found[1])] = text
        else:
            named[name] = text
    for order, number in enumerate(sorted(numbered), 1):
        named[f"number {order}"] = numbered[number]
    return named


def differences_from_twin(step: Step) -> list[TmuxDifference]:
    """The differences that this step brought about, the largest first.

    A session, window or pane that only one side has is a single difference.
    """
    assert step.before and step.after and step.twin_before and step.twin_after
    if step.before is step.after and step.twin_before is step.twin_after:
        return []
    before, after = facts_of(step.before), facts_of(step.after)
    twin_before, twin_after = facts_of(step.twin_before), facts_of(step.twin_after)
    found = []
    for key in twin_after | after:
        owner, aspect = key
        expected, actual = twin_after.get(key), after.get(key)
        if expected == actual:
            continue
        was_asked = twin_before.get(key) != expected
        was_changed = before.get(key) != actual
        if not was_asked and not was_changed:
            continue  # an earlier step made this difference
        only_one_side_has_owner = after.get((owner, EXISTS)) != twin_after.get((owner, EXISTS))
        if only_one_side_has_owner and aspect != EXISTS:
            continue
        found.append(TmuxDifference(owner, aspect, expected, actual, was_asked, was_changed))
    return sorted(found, key=_largest_first)


def _largest_first(difference: TmuxDifference) -> int:
    """A sort key. A session that came or went says more than a pane, and that than a size."""
    if difference.aspect != EXISTS:
        return 0
    return -1 - ENTITIES.index(entity_of(difference.owner))


def has_twin(step: Step) -> bool:
    """Whether the twin can say what this step should have done.

    It cannot if the two had already come apart in a session that the step's targets are in.
    """
    if step.cached_has_twin is None:  # Many checks ask, and the answer is slow to find.
        step.cached_has_twin = _twin_is_comparable(step)
    return step.cached_has_twin


def _twin_is_comparable(step: Step) -> bool:
    if not (step.before and step.after and step.twin_before and step.twin_after):
        return False
    if not isinstance(step, Call):
        return True
    ids = _ids_near_targets(step, step.before) | _ids_near_targets(step, step.twin_before)
    if not ids:
        return True
    main, twin = facts_of(step.before), facts_of(step.twin_before)
    for id in ids:
        for aspect in _STRUCTURE:
            if main.get((id, aspect)) != twin.get((id, aspect)):
                return False
    return True


def _ids_near_targets(call: Call, state: State) -> set[str]:
    """The sessions that hold one of the call's targets, with all their windows and panes."""
    sessions = set()
    for entity, id in call.targets:
        for row in rows_with(state, entity, id):
            sessions.add(row.session)
    return ids_in([row for row in state.rows if row.session in sessions])


def ids_in(rows: list[PaneRow]) -> set[str]:
    """The ids of every session, window and pane in those rows."""
    ids: set[str] = set()
    for row in rows:
        ids.update((row.session, row.window, row.pane))
    return ids
