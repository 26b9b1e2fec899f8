"""Trials of the operations that change tmux: each is confirmed by its effect."""

import re

from harness.adapt.arguments import ENTER, LITERAL
from harness.adapt.lab import IDLE, Lab, Reply
from harness.adapt.mappings import Proposal, proposal_in
from harness.adapt.paths import FACTS, FoundFields, decoded, find_flag, leaves, selector
from harness.adapt.tools import snake
from harness.adapt.trials.common import (
    Rejected,
    TriedMapping,
    accepted,
    ask,
    facts_in,
    read_with,
    target_pane_in,
    with_results,
)
from harness.adapters.requests import placeholders_in
from harness.contract.operations import operations
from harness.model.state import PaneRow, ids_of, new_ids, rows_with, witnessed_in
from harness.model.tmux import ENTITIES, Entity
from harness.support.text import brief

_UNSETTLED = ("command", "path", "dead", "active_pane")  # these may still change in a new pane
_NEW_NAME = "zq-made"
_BUFFER = "zq-buffer"
_TEXT = "zq pasted"


def _concluded(proposal: Proposal, reply: Reply, found: FoundFields) -> TriedMapping:
    """The mapping, which also reads any flag with which the server says that it succeeded."""
    if done := find_flag(reply.payload.value, "ok|success|completed|done"):
        found.selectors["done"] = done
    return with_results(proposal, reply, found)


def create(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that makes a session, a window or a pane."""
    about = operations()[name].about
    passed = placeholders_in(proposal.arguments)
    directory = f"{lab.sandbox.places['home']}/bin"

    def make(direction: str) -> Reply:
        lab.arrange()
        reply = ask(
            lab, proposal, name=_NEW_NAME, directory=directory, direction=direction, command=IDLE
        )
        return accepted(reply)

    reply = make("right")
    new_rows = _new_rows(reply)
    if not new_rows:
        return _concluded(proposal, reply, FoundFields(doubts=["tmux gained nothing"]))
    if not _made_just_one(about, reply):
        raise Rejected(f"makes something other than one {about}")
    row = new_rows[0]

    expected = {}
    if about == "pane":
        expected["window"] = lab.target.window
    elif about == "window":
        expected["session"] = lab.target.session
    if "name" in passed:
        expected[f"{about}_name"] = _NEW_NAME
    if "directory" in passed:
        expected["path"] = directory
    doubts = []
    for fact, value in expected.items():
        if row.fact(fact) != value:
            doubts.append(f"the new pane's {fact} is {brief(row.fact(fact))}, not {brief(value)}")

    if "direction" in passed:
        if row.left <= lab.target.left:
            doubts.append("the new pane is not to the right")
        for lower in _new_rows(make("below")):
            if lower.top == 0:
                doubts.append("the new pane is not below")

    found = _fields_of_new_pane(lab, reply, row, about)
    if doubts:
        found.doubts.insert(0, "; ".join(doubts))
    return _concluded(proposal, reply, found)


def _new_rows(reply: Reply) -> list[PaneRow]:
    rows = []
    for pane in new_ids(reply.before, reply.after, "pane"):
        rows += rows_with(reply.after, "pane", pane)
    return rows


def _made_just_one(about: Entity, reply: Reply) -> bool:
    """Whether tmux gained one such thing, with one of each smaller kind in it, and no more."""
    for entity in ENTITIES:
        is_part_of_it = ENTITIES.index(entity) <= ENTITIES.index(about)
        expected = 1 if is_part_of_it else 0
        if len(new_ids(reply.before, reply.after, entity)) != expected:
            return False
    return True


def _fields_of_new_pane(lab: Lab, reply: Reply, row: PaneRow, about: Entity) -> FoundFields:
    names = [name for name in dict.fromkeys([*FACTS[about], *ENTITIES]) if name not in _UNSETTLED]
    found = facts_in(reply, reply.after, row, about, names)
    # A name may look like an id, so a sentence with a name in it is the last resort.
    if reply.payload.kind == "text" and (about == "pane" or "list_panes" not in lab.mapped):
        for entity in ENTITIES:
            if decoded(reply.payload.value, f"{entity}_id") == row.id_of(entity):
                found.selectors[entity] = f"$ | {entity}_id"
    return found


def kill(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that removes a session, a window or a pane."""
    about = operations()[name].about
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    to_remove = {row.pane for row in rows_with(reply.before, about, lab.target.id_of(about))}
    removed = set(ids_of(reply.before, "pane")) - set(ids_of(reply.after, "pane"))
    # A tool that is named for this kind of thing stays mapped, so that a run reports its fault.
    if removed and removed != to_remove and about not in snake(proposal.tool):
        raise Rejected(f"removes something other than one {about}")

    names: list[str] = [about]
    if about == "session":
        names.append("session_name")
    found = facts_in(reply, reply.before, lab.target, about, names)
    if to_remove - removed:
        found.doubts.insert(0, f"tmux still has the {about}")
    elif removed - to_remove:
        found.doubts.insert(0, "other panes went too")
    return _concluded(proposal, reply, found)


def change(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that resizes a pane, or renames a window or a session."""
    about = operations()[name].about
    value: int | str
    if about == "pane":
        fact, value = "width", 41
    else:
        fact, value = f"{about}_name", "zq-renamed"
    lab.arrange()
    reply = accepted(ask(lab, proposal, name=value, width=value))

    rows = rows_with(reply.after, "pane", lab.target.pane)
    found = FoundFields()
    if rows:
        found = facts_in(reply, reply.after, rows[0], about, FACTS[about])
    if not rows or rows[0].fact(fact) != value:
        found.doubts.insert(0, f"tmux does not have the new {fact}")
    return _concluded(proposal, reply, found)


def keys(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that types text or presses a key, with "Tab", which could be either."""
    if name == "press_key":
        wanted, mistaken, mistake = "\t", "Tab", "types a key's name"
    else:
        wanted, mistaken, mistake = "Tab", "\t", "takes text for key names"
    lab.arrange("record-keys")
    reply = accepted(ask(lab, proposal, text="Tab", key="Tab"))
    arrived = _keys_that_arrived(lab, reply)
    # If the tool has a switch for it and ignores that, it has a fault, and it stays mapped.
    if arrived.endswith(("\r", "\n")) and not _passes_switch(proposal, ENTER):
        raise Rejected("always presses Enter")
    if arrived == mistaken and not _passes_switch(proposal, LITERAL):
        raise Rejected(mistake)

    found = target_pane_in(lab, reply)
    if arrived != wanted:
        found.doubts.insert(0, f"{brief(arrived)} arrived for {brief(wanted)}")
    return _concluded(proposal, reply, found)


def _keys_that_arrived(lab: Lab, reply: Reply) -> str:
    return witnessed_in(reply.after, f"keys-{lab.target.pane}") or ""


def _passes_switch(proposal: Proposal, pattern: str) -> bool:
    return any(re.fullmatch(pattern, snake(key)) for key in proposal.arguments)


def load_buffer(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    lab.arrange()
    for buffer in lab.state.buffers:  # an earlier trial's buffer holds the same text
        lab.tmux(["delete-buffer", "-b", buffer])
    reply = accepted(ask(lab, proposal, name=_BUFFER, text=_TEXT))
    filled = [buffer for buffer, text in reply.after.buffers.items() if text == _TEXT]

    found = FoundFields()
    for path, leaf in leaves(reply.payload.value).items():
        if leaf.value in filled:
            found.selectors.setdefault("buffer", selector(path))
    if not filled:
        found.doubts.append("no buffer holds the text")
    elif not found.selectors and _BUFFER not in filled:
        raise Rejected("does not say which buffer it filled")
    return _concluded(proposal, reply, found)


def paste_buffer(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    lab.arrange("record-keys")
    buffer = _BUFFER
    if loader := lab.mapped.get("load_buffer"):  # a server may paste only buffers of its own
        loaded = ask(lab, proposal_in(loader), name=buffer, text=_TEXT)
        buffer = read_with("load_buffer", loader, loaded).fields.get("buffer", buffer)
    else:
        lab.tmux(["set-buffer", "-b", buffer, _TEXT])
    reply = accepted(ask(lab, proposal, buffer=buffer))

    found = target_pane_in(lab, reply)
    if _keys_that_arrived(lab, reply) != _TEXT:
        found.doubts.insert(0, "the buffer's text did not arrive")
    return _concluded(proposal, reply, found)


def signal_channel(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    # Each trial has a channel of its own, since tmux remembers a signal that nothing waited for.
    channel = f"zq-{lab.target.pid}"
    lab.arrange(f"tmux wait-for {channel}; echo zq-woke; exec {IDLE}")
    reply = accepted(ask(lab, proposal, channel=channel))

    found = FoundFields()
    if "zq-woke" not in lab.target_lines():
        found.doubts.append("the waiter did not wake")
    return _concluded(proposal, reply, found)
