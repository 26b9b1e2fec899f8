"""Does a listing hold all that tmux has, and nothing else?"""

from collections import Counter
from collections.abc import Iterator

from harness.adapters.support import placeholders_of
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import PaneRow, State, ids_of, rows_with
from harness.model.tmux import Entity


@check("listing.complete", "listing.order")
def listings_hold_everything(view: View) -> Iterator[Finding]:
    for call in view.successes_on("listing.complete"):
        if not call.after:
            continue
        entity = call.operation.about
        real = {row.id_of(entity) for row in _rows_to_list(call, call.after)}
        times_listed = Counter(str(row.get(entity)) for row in call.answer.rows)
        listed = set(times_listed)
        yield held("listing.complete", call)
        for aspect, ids in (("missing rows", real - listed), ("foreign rows", listed - real)):
            if ids:
                yield broken(
                    "listing.complete",
                    call,
                    "wrong-answer",
                    aspect,
                    expected=sorted(real),
                    actual=sorted(listed),
                    ids=sorted(ids),
                )
        # Neither MCP nor tmux asks for an order, so only a promise does.
        if listed == real and view.declares("listing_order", "tmux"):
            yield verdict("listing.order", call, _is_in_order(call), "wrong-answer")
        # A tool may give a row for each pane and each link, as tmux does, but no more.
        times_in_tmux = Counter(row.id_of(entity) for row in call.after.rows)
        for id, times in times_listed.items():
            if id in times_in_tmux and times > times_in_tmux[id]:
                yield broken(
                    "listing.complete", call, "wrong-answer", "repeats", id=id, times=times
                )


def _rows_to_list(call: Call, state: State) -> list[PaneRow]:
    """The rows of tmux that the call asks for."""
    rows = state.rows
    # A port's tool may take no target, and then it lists everything.
    passes_its_target_on = placeholders_of(call.mapping) - {"page"}
    if call.target and passes_its_target_on:
        rows = call.target_rows(state)
    if "containing" in call.args:
        text = call.args["containing"]
        rows = [row for row in rows if text in _label_of(row, call.operation.about)]
    return rows


def _label_of(row: PaneRow, entity: Entity) -> str:
    """The title of the row's pane, or the name of its window or session."""
    if entity == "pane":
        assert row.title is not None
        return row.title
    return row.window_name if entity == "window" else row.session_name


def _is_in_order(call: Call) -> bool:
    """Whether each window's panes, or each session's windows, come by their index."""
    entity = call.operation.about
    if entity == "session" or not call.after or call.after.configuration is None:
        return True
    if any(row.linked is not False for row in call.after.rows):
        return True  # a window may be linked, and a row need not say which link it stands for
    listed = list(dict.fromkeys(row.get(entity) for row in call.answer.rows))
    parent: Entity = "window" if entity == "pane" else "session"
    for id in ids_of(call.after, parent):
        in_tmux = list(
            dict.fromkeys(row.id_of(entity) for row in rows_with(call.after, parent, id))
        )
        said = [each for each in listed if each in in_tmux]
        if said != [each for each in in_tmux if each in said]:
            return False
    return True


@check("position.exact")
def the_pane_is_in_that_corner(view: View) -> Iterator[Finding]:
    for call in view.successes_on("position.exact"):
        corner = call.args["corner"]
        said = call.answer.fields.get("pane")
        rows = rows_with(call.after, "window", call.args["window"])
        there = [row.pane for row in rows if _is_in_corner(row, corner)]
        yield verdict(
            "position.exact",
            call,
            said in there,
            "wrong-answer",
            expected=there,
            actual=said,
            corner=corner,
        )


def _is_in_corner(row: PaneRow, corner: str) -> bool:
    """A corner is named by its two sides, such as "top-left"."""
    return all(row.fact(f"at_{side}") for side in corner.split("-"))


@check("layout.exact")
def layout_is_tmuxs(view: View) -> Iterator[Finding]:
    for call in view.successes_on("layout.exact"):
        pane = call.pane_in(call.after)
        if pane is None:
            continue
        window = rows_with(call.after, "window", pane.window)
        if call.maps("layout"):
            yield _is_the_layout(call, "layout", window[0].layout, call.answer.fields.get("layout"))
            continue
        # A port that gives no layout string gives the size of each pane.
        sizes = {row.pane: [row.width, row.height] for row in window}
        listed = {}
        for said in call.answer.rows:
            if str(said.get("pane")) in sizes:
                listed[said["pane"]] = [said.get("width"), said.get("height")]
        yield _is_the_layout(call, "sizes", sizes, listed)


def _is_the_layout(call: Call, aspect: str, real: object, said: object) -> Finding:
    is_right = said == real
    return verdict(
        "layout.exact", call, is_right, "wrong-answer", aspect, expected=real, actual=said
    )
