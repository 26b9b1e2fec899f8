"""What happened in one step, in words: the messages, the tmux commands, and what they changed.

`conform explain` prints this, and a diagram draws it.
"""

import difflib
import sys
from dataclasses import dataclass
from typing import Literal, NamedTuple

from harness.evidence.facts import EXISTS, TmuxDifference, differences_from_twin, facts_of, has_twin
from harness.evidence.view import Call, Step, View
from harness.findings.wording.tmux import thing_in_words
from harness.model.recording import Line
from harness.model.results import Evidence
from harness.model.scenario import starts_the_server
from harness.model.state import PaneRow, State, new_ids, rows_with
from harness.model.wire import Exchange
from harness.report.quoting import command_line, one_line
from harness.report.replay import answered, asked, done_directly, step_title
from harness.support.text import brief

_WHOLE = sys.maxsize  # whoever shows a text folds it, so that it is folded only once
# These follow from other changes, or are told with the pane.
_IMPLIED = ("last window", "last pane", "position")
_ONLY_LOOKS = ("list-", "show-", "display-", "has-", "if-shell")


class Message(NamedTuple):
    kind: Literal["request", "reply", "refusal", "silence"]
    text: str


class PaneAccount(NamedTuple):
    label: str  # its id and its program
    notes: list[str]  # its state after the step
    lines: list[str]  # the text that it gained; if none, what it showed to a call that read it
    typed: str  # what its program wrote down as received
    changed: bool


@dataclass(frozen=True)
class Account:
    title: str
    messages: list[Message]  # in the order of the wire
    commands: list[str] | None  # what the server ran; None where that was not recorded
    incomplete: str  # why it may have run more
    plain: str  # the same call as a tmux command
    by_harness: list[str]  # what the harness did itself, in or instead of the step
    changes: list[str] | None  # in tmux; None where the recording has no state
    panes: list[PaneAccount]
    twin: list[str]  # where tmux and its twin disagree

    @property
    def note_on_commands(self) -> str:
        """Why there are none, or may have been more."""
        if self.incomplete:
            return f"{'there may be more' if self.commands else 'not known'}: {self.incomplete}"
        if not self.plain or self.commands:
            return ""
        return "not recorded" if self.commands is None else "no tmux command"


def accounts_of(view: View) -> list[Account]:
    return [_account(view, step, _exchanges_of(view, step)) for step in view.steps]


def account_of_finding(view: View, evidence: Evidence) -> Account | None:
    """The step that a finding is about, or its one exchange. None if it has neither."""
    quoted = [each for each in view.exchanges if _is_quoted(each, evidence)]
    index = -1 if evidence.step is None else evidence.step
    if not 0 <= index < len(view.steps):
        if not quoted:
            return None
        messages = _messages(view, quoted[:1])
        return Account(one_line(quoted[0].method), messages, None, "", "", [], None, [], [])
    step = view.steps[index]
    exchanges = _exchanges_of(view, step)
    # A probe asks many things, and a finding is about one of them.
    if not isinstance(step, Call) and quoted and quoted[0] is not next(reversed(exchanges), None):
        exchanges = quoted[:1]
    return _account(view, step, exchanges)


def both_ends(items: list[str], most: int, noun: str) -> list[str]:
    """The first and last few, around a count of the rest."""
    left_out = len(items) - most
    if left_out <= 1:
        return items
    head = most // 2
    return [*items[:head], f"({left_out} {noun})", *items[head + left_out :]]


def telling_commands(commands: list[str], plain: str, most: int) -> list[str | int]:
    """At most `most` of them, in order, with a count in the place of each run of the others."""
    plain_words = set(plain.split())

    def rank(index: int) -> tuple[bool, bool, bool]:
        name = commands[index].partition(" ")[0]
        does_the_work = name == "#" or name in plain_words  # `#` starts an error of tmux's
        is_repeated = commands.index(commands[index]) < index
        return is_repeated, not does_the_work, name.startswith(_ONLY_LOOKS)

    kept = sorted(sorted(range(len(commands)), key=rank)[:most])
    told: list[str | int] = []
    for last, index in zip([-1, *kept], [*kept, len(commands)], strict=True):
        if left_out := index - last - 1:
            told.append(left_out)
        told += commands[index : index + 1]
    return told


def _is_quoted(exchange: Exchange, evidence: Evidence) -> bool:
    if evidence.request:
        return _begins_alike(exchange.line, evidence.request)
    return bool(evidence.reply) and _begins_alike(exchange.reply_line, evidence.reply)


def _begins_alike(line: Line | None, folded: str) -> bool:
    """A line's id is near its start, and only its middle is ever folded away."""
    return line is not None and line.text[:200] == folded[:200]


def _exchanges_of(view: View, step: Step) -> list[Exchange]:
    if starts_the_server(step.spec) and view.live and view.servers:
        return view.servers[0].labelled("opening")
    return step.exchanges


def _account(view: View, step: Step, exchanges: list[Exchange]) -> Account:
    trace = step.log.trace
    plain = step.log.plain
    by_harness = done_directly(step)
    if step.log.status != "done":
        by_harness.insert(0, f"{step.log.status}: {step.log.reason}")
    return Account(
        title=one_line(f"{step.index + 1}. {step_title(view, step)}"),
        messages=_messages(view, exchanges),
        commands=[_shown(view, each) for each in trace.commands] if trace else None,
        incomplete=_shown(view, trace.incomplete) if trace else "",
        plain=_shown(view, command_line(["tmux", *plain])) if plain else "",
        by_harness=[_shown(view, each) for each in by_harness],
        changes=_changes(view, step),
        panes=_panes(view, step),
        twin=[_shown(view, each) for each in _disagreements(step)],
    )


def _shown(view: View, text: str) -> str:
    # A server may repeat where tmux is installed, which is nobody else's business.
    program = view.recording.places.get("tmux")
    return one_line(text.replace(program, "tmux") if program else text)


def _messages(view: View, exchanges: list[Exchange]) -> list[Message]:
    timed: list[tuple[float, Message]] = []
    for exchange in exchanges:
        request = _shown(view, asked(exchange, _WHOLE))
        timed.append((exchange.sent_at, Message("request", request)))
        reply = _shown(view, answered(exchange, _WHOLE))
        if exchange.answered_at is None:
            timed.append((float("inf"), Message("silence", reply)))
        else:
            kind: Literal["reply", "refusal"] = "refusal" if exchange.refused else "reply"
            timed.append((exchange.answered_at, Message(kind, reply)))
    return [message for _, message in sorted(timed, key=lambda each: each[0])]


def _changes(view: View, step: Step) -> list[str] | None:
    if not (view.live and step.before and step.after):
        return None
    before, after = facts_of(step.before), facts_of(step.after)
    # A tmux that starts or ends takes its whole environment with it.
    ran_throughout = bool(step.before.rows and step.after.rows)
    came_or_went, changed = [], []
    for key in before | after:
        owner, aspect = key
        old, new = before.get(key), after.get(key)
        if old == new or aspect in _IMPLIED:
            continue
        subject = thing_in_words(TmuxDifference(owner, aspect, old, new, False, was_changed=True))
        if aspect == EXISTS:
            name = after.get((owner, "name"))
            named = f" {brief(name)}" if name else ""
            came_or_went.append(f"{subject}{named} {'appeared' if new else 'went'}")
        elif ran_throughout and before.get((owner, EXISTS)) == after.get((owner, EXISTS)):
            now = "was removed" if new is None else f"became {brief(new, _WHOLE)}"
            changed.append((aspect, f"{subject} {now}"))
    if came_or_went:  # the lists then only say the same again
        changed = [each for each in changed if not each[0].startswith("list of")]
    return [_shown(view, each) for each in came_or_went + [words for _, words in changed]]


def _disagreements(step: Step) -> list[str]:
    if not has_twin(step):
        return []
    if refusal := step.log.twin_refused:
        was_done = isinstance(step, Call) and step.answer.is_done
        return [f"the twin refused: {refusal.strip()}"] if was_done else []
    said = []
    for each in differences_from_twin(step):
        thing = thing_in_words(each)
        if each.aspect == EXISTS:
            said.append(f"{thing} is only in {'tmux' if each.actual else 'the twin'}")
        else:
            here, there = _value(each.actual), _value(each.expected)
            said.append(f"{thing} is {here} in tmux, and {there} in the twin")
    return said


def _value(value: object) -> str:
    return "not set" if value is None else brief(value, _WHOLE)


def _panes(view: View, step: Step) -> list[PaneAccount]:
    """Those that changed or were made, and those that the step named if that tells something."""
    if not (view.live and step.before and step.after):
        return []
    named = [id for kind, id in step.targets if kind == "pane"] if isinstance(step, Call) else []
    is_about_text = isinstance(step, Call) and step.operation.kind in ("read", "input")
    made = new_ids(step.before, step.after, "pane")
    screens = step.after.screens
    panes = []
    for id in dict.fromkeys([*named, *made, *screens]):
        rows = rows_with(step.after, "pane", id)
        if not rows:
            continue
        lines = _gained(step.before, step.after, id)
        old, new = (s.witness.get(f"keys-{id}", "") for s in (step.before, step.after))
        typed = brief(new.removeprefix(old), _WHOLE) if new != old else ""
        changed = bool(lines or typed or id in made)
        if not changed and id in named and is_about_text and id in screens:
            lines = [line for line in screens[id].visible if line.strip()]
        notes = _notes_on(rows[0]) + [f"in {rows[0].path}"] * (id in made)
        if changed or (id in named and (lines or notes)):
            label = _shown(view, f"{id} {rows[0].command}".strip())
            notes, lines = ([_shown(view, each) for each in texts] for texts in (notes, lines))
            panes.append(PaneAccount(label, notes, lines, typed, changed))
    return panes


def _notes_on(row: PaneRow) -> list[str]:
    notes = []
    if row.dead:
        notes.append("dead")
    if row.input_off:
        notes.append("input off")
    if row.mode:
        notes.append(row.mode)
    return notes


def _gained(before: State, after: State, pane: str) -> list[str]:
    old, new = (s.screens.get(pane) for s in (before, after))
    if new is None or new == old:
        return []
    # Only the end is ever shown, and comparing a long history is slow.
    old_lines, new_lines = old.joined[-200:] if old else [], new.joined[-200:]
    gained = []
    for tag, _, _, start, end in difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            gained += [line for line in new_lines[start:end] if line.strip()]
    return gained
