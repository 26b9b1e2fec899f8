"""Trials of the operations that change tmux: each is confirmed by its effect."""

import re

from harness.adapt.arguments import ENTER, LITERAL
from harness.adapt.lab import IDLE, Lab, Reply
from harness.adapt.paths import FACTS, Found, decoded, find_flag, leaves, payload, selector
from harness.adapt.tools import snake
from harness.adapt.trial import (
    Rejected,
    Tried,
    accepted,
    ask,
    echo_in,
    facts_in,
    read_with,
    with_results,
)
from harness.adapters.requests import placeholders_in
from harness.contract.operations import operations
from harness.model.state import ids_of, rows_with
from harness.model.tmux import ENTITIES, Entity
from harness.support.files import Json
from harness.support.text import brief

_STARTING = ("command", "path", "dead")  # not yet settled in a new pane
_TEXT = "zq pasted"


def _concluded(proposal: Json, reply: Reply, found: Found, doubt: str = "") -> Tried:
    if done := find_flag(payload(reply.result)[1], "ok|success|completed|done"):
        found.result["done"] = done
    found.doubts[:0] = filter(None, [doubt])
    return with_results(proposal, reply, found)


def _made(reply: Reply, entity: Entity) -> list[str]:
    return [id for id in ids_of(reply.after, entity) if id not in ids_of(reply.before, entity)]


def create(lab: Lab, name: str, proposal: Json) -> Tried:
    about, used = operations()[name].about, placeholders_in(proposal["arguments"])
    directory = f"{lab.sandbox.places['home']}/bin"
    lab.arrange()
    given = {"name": "zq-made", "directory": directory, "direction": "right", "command": IDLE}
    reply = accepted(ask(lab, proposal, None, **given))
    made = {entity: len(_made(reply, entity)) for entity in ENTITIES}
    if not made["pane"]:
        return _concluded(proposal, reply, Found(), "tmux gained nothing")
    if made != {"pane": 1, "window": about != "pane", "session": about == "session"}:
        raise Rejected(f"makes something other than one {about}")
    row = rows_with(reply.after, "pane", _made(reply, "pane")[0])[0]
    wanted = {
        "pane": {"window": lab.target["window"]},
        "window": {"session": lab.target["session"]},
    }
    expected = wanted.get(about, {})
    expected |= {f"{about}_name": "zq-made"} if "name" in used else {}
    expected |= {"path": directory} if "directory" in used else {}
    doubts = [
        f"the new pane's {key} is {brief(row.fact(key))}, not {brief(value)}"
        for key, value in expected.items()
        if row.fact(key) != value
    ]
    if "direction" in used and row.left <= lab.target["left"]:
        doubts.append("the new pane is not to the right")
    names = [each for each in dict.fromkeys([*FACTS[about], *ENTITIES]) if each not in _STARTING]
    found = facts_in(reply, row.facts(), about, [each for each in names if each != "active_pane"])
    kind, root = payload(reply.result)
    # A name may look like an id, so a sentence with a name in it is the last resort.
    if kind == "text" and (about == "pane" or "list_panes" not in lab.mapped):
        said = {entity: decoded(root, f"{entity}_id") for entity in ENTITIES}
        found.result |= {e: f"$ | {e}_id" for e in ENTITIES if said[e] == row.fact(e)}
    if "direction" in used:
        lab.arrange()
        below = accepted(ask(lab, proposal, None, **{**given, "direction": "below"}))
        rows = [each for id in _made(below, "pane") for each in rows_with(below.after, "pane", id)]
        doubts += ["the new pane is not below" for each in rows if not each.top]
    return _concluded(proposal, reply, found, "; ".join(doubts))


def kill(lab: Lab, name: str, proposal: Json) -> Tried:
    about = operations()[name].about
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    doomed = {row.pane for row in rows_with(reply.before, about, lab.target[about])}
    gone = set(ids_of(reply.before, "pane")) - set(ids_of(reply.after, "pane"))
    if gone and gone != doomed and about not in snake(str(proposal["tool"])):
        raise Rejected(f"removes something other than one {about}")
    names = [about, *(["session_name"] if about == "session" else [])]
    found = facts_in(reply, lab.target, about, names, gone=True)
    doubt = f"tmux still has the {about}" if doomed - gone else "other panes went too"
    return _concluded(proposal, reply, found, "" if gone == doomed else doubt)


def change(lab: Lab, name: str, proposal: Json) -> Tried:
    about = operations()[name].about
    key, value = ("width", 41) if about == "pane" else (f"{about}_name", "zq-renamed")
    lab.arrange()
    reply = accepted(ask(lab, proposal, name=value, width=value))
    row = next(iter(rows_with(reply.after, "pane", lab.target["pane"])), None)
    doubt = "" if row and row.fact(key) == value else f"tmux does not have the new {key}"
    return _concluded(
        proposal, reply, facts_in(reply, row.facts() if row else None, about, FACTS[about]), doubt
    )


def _arrived(lab: Lab, reply: Reply) -> str:
    return reply.after.witness.get(f"keys-{lab.target['pane']}", "")


def _has_switch(proposal: Json, pattern: str) -> bool:
    return any(re.fullmatch(pattern, snake(key)) for key in proposal["arguments"])


def keys(lab: Lab, name: str, proposal: Json) -> Tried:
    """One word tells text from a key. A switch that the tool ignores is its fault, not a gap."""
    wanted, other = ("\t", "Tab") if name == "press_key" else ("Tab", "\t")
    lab.arrange("record-keys")
    reply = accepted(ask(lab, proposal, text="Tab", key="Tab"))
    got = _arrived(lab, reply)
    if got.endswith(("\r", "\n")) and not _has_switch(proposal, ENTER):
        raise Rejected("always presses Enter")
    if got == other and not _has_switch(proposal, LITERAL):
        raise Rejected("types a key's name" if name == "press_key" else "takes text for key names")
    doubt = "" if got == wanted else f"{brief(got)} arrived for {brief(wanted)}"
    return _concluded(proposal, reply, echo_in(lab, reply), doubt)


def load_buffer(lab: Lab, name: str, proposal: Json) -> Tried:
    lab.arrange()
    lab.tmux(*(["delete-buffer", "-b", each] for each in lab.state.buffers), ["has-session"])
    reply = accepted(ask(lab, proposal, name="zq-buffer", text=_TEXT))
    holders = [each for each, text in reply.after.buffers.items() if text == _TEXT]
    paths = [
        path for path, leaf in leaves(payload(reply.result)[1]).items() if leaf.value in holders
    ]
    if holders and not paths and "zq-buffer" not in holders:
        raise Rejected("does not say which buffer it filled")
    found = Found({"buffer": selector(paths[0])} if paths else {})
    return _concluded(proposal, reply, found, "" if holders else "no buffer holds the text")


def paste_buffer(lab: Lab, name: str, proposal: Json) -> Tried:
    lab.arrange("record-keys")
    buffer = "zq-buffer"
    if loader := lab.mapped.get("load_buffer"):  # a server may paste only buffers of its own
        loaded = ask(lab, loader, name=buffer, text=_TEXT)
        buffer = read_with("load_buffer", loader, loaded).fields.get("buffer", buffer)
    else:
        lab.tmux(["set-buffer", "-b", buffer, _TEXT])
    reply = accepted(ask(lab, proposal, buffer=buffer))
    doubt = "" if _arrived(lab, reply) == _TEXT else "the buffer's text did not arrive"
    return _concluded(proposal, reply, echo_in(lab, reply), doubt)


def signal_channel(lab: Lab, name: str, proposal: Json) -> Tried:
    channel = f"zq-{lab.target.get('pid')}"  # tmux remembers a signal that nothing waited for
    lab.arrange(f"tmux wait-for {channel}; echo zq-woke; exec {IDLE}")
    reply = accepted(ask(lab, proposal, channel=channel))
    woke = "zq-woke" in lab.shown()
    return _concluded(proposal, reply, Found(), "" if woke else "the waiter did not wake")
