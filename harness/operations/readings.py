"""Is what a read returns exactly what its plain tmux command prints?"""

import re
from collections import Counter
from collections.abc import Iterator

from harness.evidence.findings import Finding, broken, check, verdict
from harness.evidence.lines import lines_of
from harness.evidence.view import Call, View
from harness.model.tmux import State, ids_of, variables_in
from harness.support.text import first_line

_HOOK = re.compile(r"^([a-z-]+)\[([0-9]+)\] (.*)$", re.M)

Row = tuple[object, ...]


@check("read.exact")
def a_read_says_what_tmux_prints(view: View) -> Iterator[Finding]:
    for call in view.successes_on("read.exact"):
        if "printed" not in call.observed:
            continue
        output = call.observed["printed"]
        printed = str(view.as_stored(output["stdout"]))
        if output["status"]:
            cause = first_line(view.steady(output["stderr"]))
            yield broken("read.exact", call, f"{call.name} answered what tmux refuses: {cause}")
        elif call.operation.does_in_tmux("show-environment"):
            yield _same_rows(view, call, *_variables(view, call, printed))
        elif call.operation.does_in_tmux("show-hooks"):
            real = [(hook, int(index), command) for hook, index, command in _HOOK.findall(printed)]
            keys = ("hook", "index", "command")
            said = [tuple(map(row.get, keys)) for row in call.answer.rows]
            yield _same_rows(view, call, list(real), said)
        else:
            yield _same_text(view, call, printed)


def _same_text(view: View, call: Call, real: str) -> Finding:
    said = str(view.as_stored(call.answer.fields.get("printed", "")))
    if call.operation.does_in_tmux("capture-pane"):
        real, said = "\n".join(lines_of(real)), "\n".join(lines_of(said))
    elif call.operation.does_in_tmux("save-buffer"):
        real = call.observed["printed"]["stdout"]
        said = call.answer.fields.get("printed", "")
        if "last_lines" in call.args:
            whole, real = real, "\n".join(real.split("\n")[-call.args["last_lines"] :])
            if real != whole and not call.answer.fields.get("truncated"):
                return broken("read.exact", call, f"{call.name} does not say that it cut the text")
    else:
        real = real.removesuffix("\n")
    summary = f"{call.name} returned {_shown(view, said, real)}; tmux has {view.brief(real)}"
    return verdict("read.exact", call, said == real, summary, real, said)


def _shown(view: View, said: str, real: str) -> str:
    """Much text of another kind differs from run to run, so it stays out of a finding's title."""
    return "many other lines" if said.count("\n") > real.count("\n") + 5 else view.brief(said)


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


def _same_rows(view: View, call: Call, real: list[Row], said: list[Row]) -> Finding:
    missing = list((Counter(real) - Counter(said)).elements())
    foreign = list((Counter(said) - Counter(real)).elements())
    parts = [f"leaves out {view.brief(missing[0])}"] if missing else []
    parts += [f"adds {view.brief(foreign[0])}"] if foreign else []
    summary = f"{call.name} " + " and ".join(parts)
    found = verdict("read.exact", call, not parts, summary, missing, foreign)
    return found.in_detail(missing, foreign)


@check("server.facts")
def servers_are_described_truly(view: View) -> Iterator[Finding]:
    for call in view.successes_on("server.facts"):
        if not call.after or "printed" not in call.observed:
            continue
        version = call.observed["printed"]["stdout"].strip()
        socket = view.recording["places"]["socket"]
        real = [_described(socket, version, call.after)]
        if not call.answer.fields and "decoy" in call.after:
            real.append(
                _described(socket.rpartition("/")[0] + "/default", version, call.after["decoy"])
            )
        mapped = [key for key in real[0] if call.maps(key)]
        if call.spec.get("address") and "socket" not in call.answer.fields:
            mapped = [key for key in mapped if key != "socket"]  # it was told only the name
        wanted = sorted([str(each[key]) for key in mapped] for each in real)
        rows = call.answer.rows or [call.answer.fields]
        said = sorted([str(each.get(key)) for key in mapped] for each in rows)
        summary = f"{call.name} does not describe the tmux servers that are running"
        yield verdict("server.facts", call, said == wanted, summary, wanted, said)


def _described(socket: str, version: str, state: State) -> dict[str, object]:
    return {"socket": socket, "version": version, "session_count": len(ids_of(state, "session"))}
