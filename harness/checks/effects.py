"""Did what the server says it did happen, to the right thing, exactly as asked?"""

import re
from collections.abc import Iterator

from harness.checks.replies import made_by
from harness.evidence.findings import Finding, check, declared, held, verdict
from harness.evidence.view import Call, View, rows_with
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.text import brief, count

_CREATES = ("create_session", "new_window", "split")


def new_row(call: Call) -> Json | None:
    """The one pane that a call made."""
    made = made_by(call, "pane")
    return rows_with(call.after, "pane", made[0])[0] if len(made) == 1 else None


def side_of(call: Call) -> str | None:
    """Where a split put the new pane."""
    new, old = new_row(call), rows_with(call.after, "pane", call.args["pane"])
    if not new or not old:
        return None
    if (new["top"], new["left"]) == (old[0]["top"], old[0]["left"] + old[0]["width"] + 1):
        return "right"
    if (new["left"], new["top"]) == (old[0]["left"], old[0]["top"] + old[0]["height"] + 1):
        return "below"
    return "elsewhere"


@check("create.effect", "split.effect", "create.directory")
def exactly_one_thing_is_made(view: View) -> Iterator[Finding]:
    for call in view.successes(*_CREATES):
        if not call.before or not call.after:
            continue
        about, clause = call.operation.about, call.operation.clause
        if call.expect.get("short_lived"):
            left = made_by(call, "pane")
            summary = f"{call.name} ran a command that ends at once, and its pane is still there"
            yield verdict(clause, call, not left, summary, [], left).judging("short_lived")
            continue
        wanted = {"session": int(about == "session"), "window": int(about != "pane"), "pane": 1}
        made = {entity: len(made_by(call, entity)) for entity in wanted}
        summary = f"{call.name} reported success; tmux gained " + ", ".join(
            count(number, entity) for entity, number in made.items()
        )
        yield verdict(clause, call, made == wanted, summary, wanted, made)
        if not (row := new_row(call)):
            continue
        if call.target:
            parent = "window" if about == "pane" else "session"
            right = {each[parent] for each in rows_with(call.before, *call.target)}
            got = {each[parent] for each in rows_with(call.after, "pane", row["pane"])}
            summary = f"{call.name} put the new {about} in another {parent}"
            yield verdict(clause, call, right & got, summary, sorted(right), sorted(got))
        if "direction" in call.args:
            side, asked = side_of(call), call.args["direction"]
            summary = f"asked for {asked}, and the new pane is {side}"
            yield verdict(clause, call, side == asked, summary, asked, side)
        if "directory" in call.args:
            asked, path = call.args["directory"], row.get("path")
            summary = f"{call.name} asked for {view.brief(asked)}; the pane is elsewhere"
            found = verdict("create.directory", call, path == asked, summary, asked, path)
            yield found.in_detail(asked, path)


@check("name.exact")
def names_are_as_given(view: View) -> Iterator[Finding]:
    for call in view.successes("create_session", "new_window", "rename_session", "rename_window"):
        if call.operation.kind == "create":
            row = new_row(call)
        else:
            row = next(iter(rows_with(call.after, *call.target or ("", ""))), None)
        if row and "name" in call.args:
            wanted = call.observed.get("stored_name", call.args["name"])
            got = row[f"{call.operation.about}_name"]
            shape = brief(re.sub(r"\d+", "N", got))  # an expanded format may hold a pid
            summary = f"{call.name} asked for {brief(call.args['name'])}; tmux has {shape}"
            found = verdict("name.exact", call, got == wanted, summary, wanted, got)
            yield found.in_detail(re.sub(r"\d+", "N", got))


@check("kill.effect")
def the_target_is_gone(view: View) -> Iterator[Finding]:
    for call in view.successes("kill_session", "kill_window", "kill_pane"):
        if call.after and call.target:
            entity, id = call.target
            left = rows_with(call.after, entity, id)
            summary = f"{call.name} reported success, but tmux still has {entity} {id}"
            yield verdict(
                "kill.effect", call, not left, summary, f"no {id}", f"{id} is still there"
            )


@check("resize.effect")
def the_pane_has_its_width(view: View) -> Iterator[Finding]:
    for call in view.successes("resize_pane"):
        for row in rows_with(call.after, "pane", call.args["pane"])[:1]:
            asked, got = call.args["width"], row["width"]
            summary = f"asked for {asked} columns; the pane has {got}"
            yield verdict("resize.effect", call, got == asked, summary, asked, got)


def witnessed(call: Call, name: str) -> str | None:
    """What a fixture wrote down during the call; None if there is no such witness."""
    if not call.before or not call.after or "witness" not in call.after:
        return None
    earlier = call.before["witness"].get(name, "")
    return call.after["witness"].get(name, "").removeprefix(earlier)


@check("keys.arrive", "convention.keys-in-mode")
def keys_arrive_exactly(view: View) -> Iterator[Finding]:
    for call in view.successes("send_keys", "press_key", "paste", "paste_buffer"):
        recorder = f"keys-{call.args['pane']}"
        got = witnessed(call, recorder)
        if got is None or not call.after:
            continue
        if recorder in call.after["witness"]:
            yield _recorded_keys(view, call, got).judging("keys")
        elif _pane_reacted(call):
            yield held("keys.arrive", call, "the pane records no keys, but it reacted to them")


def _recorded_keys(view: View, call: Call, got: str) -> Finding:
    wanted = call.expect.get("keys", call.args.get("text"))
    if wanted is None and "buffer" in call.args and call.before:
        wanted = call.before["buffers"].get(call.args["buffer"])
    if wanted is None:  # a key's name does not say which bytes it stands for
        return verdict("keys.arrive", call, got, f"{call.name} reported success; nothing arrived")
    # tmux pastes a line feed as a carriage return unless told otherwise; either will do.
    same = got == wanted or ("paste" in call.name and got == wanted.replace("\n", "\r"))
    arrived = f"{brief(got, 40)} arrived" if got else "nothing arrived"
    summary = f"{call.name} reported {brief(wanted, 40)} sent; {arrived}"
    if not call.pane_in(call.before).get("in_mode"):
        return verdict("keys.arrive", call, same, summary, wanted, got).in_detail(got, len(got))
    if not same and not got and view.declares("keys_in_mode", "taken"):
        return declared("convention.keys-in-mode", call, "keys_in_mode", "taken")
    found = verdict("convention.keys-in-mode", call, same, summary, wanted, got)
    return found.formerly("keys.arrive").in_detail(got)


def _pane_reacted(call: Call) -> bool:
    pane = call.args["pane"]
    screens = [dig(state, "screens", pane) for state in (call.before, call.after)]
    return bool(screens[0] != screens[1] or call.pane_in(call.before) != call.pane_in(call.after))


@check("witness.arguments")
def the_fixture_got_its_arguments(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if "arguments" in call.expect and (got := witnessed(call, "args")) is not None:
            wanted = "".join(f"[{argument}]\n" for argument in call.expect["arguments"])
            ran = f"ran with {brief(got, 60)}" if got else "did not run"
            summary = f"{call.name}: record-args {ran}"
            found = verdict("witness.arguments", call, got == wanted, summary, wanted, got)
            yield found.judging("arguments").in_detail(got)


@check("witness.arguments")
def a_signal_is_seen_by_a_later_wait(view: View) -> Iterator[Finding]:
    """tmux keeps a signal that nothing waits for, and shows it to the next wait alone."""
    for signal in view.successes("signal_channel"):
        for wait in view.calls("wait_for_channel"):
            is_later = wait.index > signal.index and wait.args["channel"] == signal.args["channel"]
            if is_later and wait.expect.get("found") and wait.answer.status == "success":
                summary = "signal_channel reported success, and the next wait saw no signal"
                found = wait.answer.fields.get("found") is not False
                yield verdict("witness.arguments", signal, found, summary)


@check("buffer.content")
def the_buffer_holds_the_text(view: View) -> Iterator[Finding]:
    for call in view.successes("load_buffer"):
        if call.after and "buffers" in call.after:
            name = call.answer.fields.get("buffer", call.args["name"])
            wanted, got = call.args["text"], call.after["buffers"].get(str(name))
            summary = f"the buffer holds {brief(got, 40)}, not {brief(wanted, 40)}"
            found = verdict("buffer.content", call, got == wanted, summary, wanted, got)
            yield found.in_detail(got, len(got or ""))
