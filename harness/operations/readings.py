"""Is what a read returns exactly what its plain tmux command prints?"""

import re
from collections import Counter
from collections.abc import Iterator

from harness.evidence.lines import lines_of, may_cut
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import State, ids_of
from harness.model.tmux import variables_in
from harness.support.files import Json

_HOOK = re.compile(r"^([a-z-]+)\[([0-9]+)\] (.*)$", re.M)  # a line of show-hooks

# One variable or hook, with its name first. A finding shows it as it is, so it stays a tuple.
_Entry = tuple[object, ...]


@check("read.exact")
def a_read_says_what_tmux_prints(view: View) -> Iterator[Finding]:
    for call in view.successes_on("read.exact"):
        output = call.observed.printed
        if output is None:
            continue
        printed = str(view.as_stored(output.stdout))
        if output.status:
            yield broken("read.exact", call, "not-refused", error=output.stderr)
        elif call.operation.does_in_tmux("show-environment"):
            real = _variables_in_tmux(call, printed)
            yield from _same_rows(call, real, _variables_in_reply(view, call))
        elif call.operation.does_in_tmux("show-hooks"):
            yield from _same_rows(call, _hooks_in_tmux(printed), _hooks_in_reply(call))
        elif call.operation.does_in_tmux("capture-pane"):
            said = _printed_in_reply(view, call)
            yield _same_text(call, "\n".join(lines_of(printed)), "\n".join(lines_of(said)))
        elif call.operation.does_in_tmux("save-buffer"):
            yield _same_buffer(call, output.stdout)
        else:
            yield _same_text(call, printed.removesuffix("\n"), _printed_in_reply(view, call))


def _printed_in_reply(view: View, call: Call) -> str:
    return str(view.as_stored(call.answer.fields.get("printed", "")))


def _same_buffer(call: Call, whole: str) -> Finding:
    """tmux writes out a buffer byte for byte, so no escape or final newline is forgiven."""
    said = call.answer.fields.get("printed", "")
    is_cut = call.answer.fields.get("truncated", False)
    lines = whole.split("\n")
    most = call.args.get("last_lines")
    if most is None and is_cut and may_cut(call, lines):
        most = len(str(said).splitlines())  # a long buffer may be cut where the port likes
    right = [whole]
    if most == 0:
        right.append("")  # many servers take 0 for no limit
    elif most is not None and len(whole.splitlines()) > most:
        # A final line feed may count as ending the last line, or as beginning an empty one.
        last = "\n".join(whole.splitlines()[-most:])
        right = ["\n".join(lines[-most:]), last, last + whole[len(whole.rstrip("\n")) :]]
    if said not in right:
        return _same_text(call, right[0], said)
    if said == whole and is_cut:
        return broken("read.exact", call, "wrong-answer", "not cut")
    return verdict("read.exact", call, said == whole or is_cut, "wrong-answer", "truncated")


def _same_text(call: Call, real: str, said: object) -> Finding:
    is_same = said == real
    return verdict("read.exact", call, is_same, "wrong-answer", "text", expected=real, actual=said)


def _hooks_in_tmux(printed: str) -> list[_Entry]:
    return [(hook, int(index), command) for hook, index, command in _HOOK.findall(printed)]


def _hooks_in_reply(call: Call) -> list[_Entry]:
    return [(row.get("hook"), row.get("index"), row.get("command")) for row in call.answer.rows]


def _variables_in_tmux(call: Call, printed: str) -> list[_Entry]:
    variables: list[_Entry] = []
    for name, value in variables_in(printed).items():
        if value is None:
            variables.append((name, "removed"))
        elif call.maps("value"):
            variables.append((name, value))
        else:  # a port may keep the values to itself
            variables.append((name, "set"))
    return variables


def _variables_in_reply(view: View, call: Call) -> list[_Entry]:
    variables: list[_Entry] = []
    for row in call.answer.rows:
        value = view.as_stored(row.get("value")) if call.maps("value") else "set"
        if row.get("removed") or value is None:
            value = "removed"
        variables.append((row.get("variable"), value))
    return variables


def _same_rows(call: Call, real: list[_Entry], said: list[_Entry]) -> Iterator[Finding]:
    """A missing row and a foreign one of the same name are one finding: a row that is wrong."""
    clause = "read.exact"
    yield held(clause, call)
    missing = list((Counter(real) - Counter(said)).elements())
    foreign = list((Counter(said) - Counter(real)).elements())
    for row in missing:
        namesakes = [other for other in foreign if other[0] == row[0]]
        if namesakes:
            foreign.remove(namesakes[0])
            yield broken(clause, call, "wrong-answer", "rows", expected=row, actual=namesakes[0])
        else:
            yield broken(clause, call, "wrong-answer", "missing rows", row=row)
    for row in foreign:
        yield broken(clause, call, "wrong-answer", "foreign rows", row=row)


@check("server.facts")
def servers_are_described_truly(view: View) -> Iterator[Finding]:
    for call in view.successes_on("server.facts"):
        if not call.after or call.observed.printed is None:
            continue
        version = call.observed.printed.stdout.strip()
        socket = view.recording.places["socket"]
        real = [_described(socket, version, call.after)]
        # A reply with rows lists every tmux in the folder, so the one on the default socket too.
        if not call.answer.fields and call.after.decoy is not None:
            default_socket = socket.rpartition("/")[0] + "/default"
            real.append(_described(default_socket, version, call.after.decoy))
        aspect = "several" if len(real) > 1 else "one"
        # The scenario has given that name to our tmux's socket too.
        if call.args.get("other_socket") == f"{socket}.d/link":
            real.append(_described(call.args["other_socket"], version, call.after))
        keys = [key for key in real[0] if call.maps(key)]
        if not call.after.rows:
            keys = [key for key in keys if key in ("alive", "session_count")]
        was_told_only_the_name = call.spec.address and "socket" not in call.answer.fields
        if was_told_only_the_name and "socket" in keys:
            keys.remove("socket")
        servers = []
        for server in call.answer.rows or [call.answer.fields]:
            name = str(server.get("socket")).rpartition("/")[2]
            servers.append({"socket_name": name} | server)  # it may know only the path
        wanted = _as_table(real, keys)
        said = _as_table(servers, keys)
        yield verdict(
            "server.facts",
            call,
            said == wanted,
            "wrong-answer",
            aspect,
            expected=wanted,
            actual=said,
        )


def _as_table(servers: list[Json], keys: list[str]) -> list[list[str]]:
    """Those fields of each server as text, in an order that does not depend on the reply's."""
    table = []
    for server in servers:
        table.append([str(server.get(key)) for key in keys])
    return sorted(table)


def _described(socket: str, version: str, state: State) -> Json:
    """The fields that a true reply has for one tmux."""
    return {
        "socket": socket,
        "version": version,
        "session_count": len(ids_of(state, "session")),
        "alive": bool(state.rows),
        "socket_name": socket.rpartition("/")[2],
    }


@check("completion.true")
def suggestions_are_what_tmux_has(view: View) -> Iterator[Finding]:
    for call in view.successes_on("completion.true"):
        if call.observed.printed is None:
            continue
        real = set(call.observed.printed.stdout.splitlines())
        owed = {each for each in real if each.startswith(call.args["start"])}
        said = {str(row.get("suggestion")) for row in call.answer.rows}
        # A server may also suggest what merely resembles the start.
        is_right = owed <= said <= real
        yield verdict(
            "completion.true",
            call,
            is_right,
            "wrong-answer",
            expected=sorted(owed),
            actual=sorted(said),
        )


@check("buffer.content")
def a_loaded_buffer_exists(view: View) -> Iterator[Finding]:
    """The twin cannot tell, since tmux itself takes an empty text and makes no buffer.

    Nor can it where no tmux runs.
    """
    for call in view.successes_on("buffer.content"):
        if not call.after or not view.live:
            continue
        name = str(call.answer.fields.get("buffer", call.args["name"]))
        is_there = name in call.after.buffers
        if is_there or not call.args["text"] or not call.after.rows:
            yield verdict("buffer.content", call, is_there, "not-done", "empty buffer", name=name)
