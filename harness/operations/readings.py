"""Is what a read returns exactly what its plain tmux command prints?"""

import re
from collections import Counter
from collections.abc import Iterator

from harness.evidence.lines import lines_of
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import State, ids_of
from harness.model.tmux import variables_in

_HOOK = re.compile(r"^([a-z-]+)\[([0-9]+)\] (.*)$", re.M)

Row = tuple[object, ...]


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
            yield from _same_rows(call, *_variables(view, call, printed))
        elif call.operation.does_in_tmux("show-hooks"):
            real = [(hook, int(index), command) for hook, index, command in _HOOK.findall(printed)]
            keys = ("hook", "index", "command")
            said = [tuple(map(row.get, keys)) for row in call.answer.rows]
            yield from _same_rows(call, list(real), said)
        else:
            yield _same_text(view, call, printed)


def _same_text(view: View, call: Call, real: str) -> Finding:
    said = str(view.as_stored(call.answer.fields.get("printed", "")))
    if call.operation.does_in_tmux("capture-pane"):
        real, said = "\n".join(lines_of(real)), "\n".join(lines_of(said))
    elif call.operation.does_in_tmux("save-buffer"):
        assert call.observed.printed
        real = call.observed.printed.stdout
        said = call.answer.fields.get("printed", "")
        if "last_lines" in call.args:
            whole, real = real, "\n".join(real.split("\n")[-call.args["last_lines"] :])
            if real != whole and not call.answer.fields.get("truncated"):
                return broken("read.exact", call, "wrong-answer", "truncated")
    else:
        real = real.removesuffix("\n")
    is_same = said == real
    return verdict("read.exact", call, is_same, "wrong-answer", "text", expected=real, actual=said)


def _variables(view: View, call: Call, printed: str) -> tuple[list[Row], list[Row]]:
    """tmux's rows and the reply's. A port may keep the values to itself."""
    real: list[Row] = []
    for name, value in variables_in(printed).items():
        real.append((name, "removed" if value is None else value if call.maps("value") else "set"))
    said: list[Row] = []
    for row in call.answer.rows:
        told = view.as_stored(row.get("value")) if call.maps("value") else "set"
        said.append(
            (row.get("variable"), "removed" if row.get("removed") or told is None else told)
        )
    return real, said


def _same_rows(call: Call, real: list[Row], said: list[Row]) -> Iterator[Finding]:
    """A row's first item is its name."""
    clause = "read.exact"
    yield held(clause, call)
    missing = list((Counter(real) - Counter(said)).elements())
    foreign = list((Counter(said) - Counter(real)).elements())
    for row in missing:
        misread = next((other for other in foreign if other[0] == row[0]), None)
        if misread is None:
            yield broken(clause, call, "wrong-answer", "missing rows", row=row)
        else:
            foreign.remove(misread)
            yield broken(clause, call, "wrong-answer", "rows", expected=row, actual=misread)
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
        if not call.answer.fields and call.after.decoy is not None:
            real.append(
                _described(socket.rpartition("/")[0] + "/default", version, call.after.decoy)
            )
        mapped = [key for key in real[0] if call.maps(key)]
        if call.spec.address and "socket" not in call.answer.fields:
            mapped = [key for key in mapped if key != "socket"]  # it was told only the name
        wanted = sorted([str(each[key]) for key in mapped] for each in real)
        rows = call.answer.rows or [call.answer.fields]
        said = sorted([str(each.get(key)) for key in mapped] for each in rows)
        yield verdict(
            "server.facts", call, said == wanted, "wrong-answer", expected=wanted, actual=said
        )


def _described(socket: str, version: str, state: State) -> dict[str, object]:
    return {"socket": socket, "version": version, "session_count": len(ids_of(state, "session"))}
