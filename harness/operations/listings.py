"""Does a listing hold all that tmux has, and nothing else?"""

from collections import Counter
from collections.abc import Iterator

from harness.adapters.support import placeholders_of
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import PaneRow, ids_of, rows_with
from harness.model.tmux import Entity


@check("listing.complete", "listing.order")
def listings_hold_everything(view: View) -> Iterator[Finding]:
    for call in view.successes_on("listing.complete"):
        if not call.after:
            continue
        entity, rows = call.operation.about, call.after.rows
        if call.target and placeholders_of(call.mapping) - {"page"}:
            rows = rows_with(call.after, *call.target)
        if "containing" in call.args:
            rows = [row for row in rows if call.args["containing"] in _label_of(row, entity)]
        real = {row.id_of(entity) for row in rows}
        listed = {str(row.get(entity)) for row in call.answer.rows}
        yield held("listing.complete", call)
        if real - listed:
            yield _wrong_listing(call, "missing rows", sorted(real), sorted(listed))
        if listed - real:
            yield _wrong_listing(call, "foreign rows", sorted(real), sorted(listed))
        # Neither MCP nor tmux asks for an order, so only a promise does.
        is_promised = view.declares("listing_order", "tmux")
        if is_promised and listed == real:
            yield verdict("listing.order", call, _is_in_order(call), "wrong-answer")
        # A tool may give a row for each pane and each link, as tmux does, but no more.
        most = Counter(row.id_of(entity) for row in call.after.rows)
        for id, times in Counter(str(row.get(entity)) for row in call.answer.rows).items():
            if times > most[id] > 0:
                yield broken(
                    "listing.complete", call, "wrong-answer", "repeats", id=id, times=times
                )


def _wrong_listing(call: Call, aspect: str, real: list[str], listed: list[str]) -> Finding:
    wrong = set(real) - set(listed) if aspect == "missing rows" else set(listed) - set(real)
    ids = sorted(wrong)
    return broken(
        "listing.complete", call, "wrong-answer", aspect, expected=real, actual=listed, ids=ids
    )


def _label_of(row: PaneRow, entity: Entity) -> str:
    if entity == "pane":
        assert row.title is not None
        return row.title
    return row.window_name if entity == "window" else row.session_name


def _is_in_order(call: Call) -> bool:
    """Whether each window's panes, or each session's windows, come by their index."""
    entity = call.operation.about
    if entity == "session" or not call.after or call.after.configuration is None:
        return True
    if any((True if row.linked is None else row.linked) for row in call.after.rows):
        return True  # which link a row stands for, it need not say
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
        corner, said = call.args["corner"], call.answer.fields.get("pane")
        rows = rows_with(call.after, "window", call.args["window"])
        sides = [f"at_{side}" for side in corner.split("-")]
        there = [row.pane for row in rows if all(map(row.fact, sides))]
        yield verdict(
            "position.exact",
            call,
            said in there,
            "wrong-answer",
            expected=there,
            actual=said,
            corner=corner,
        )


@check("layout.exact")
def layout_is_tmuxs(view: View) -> Iterator[Finding]:
    for call in view.successes_on("layout.exact"):
        pane = call.pane_in(call.after)
        if pane is None:
            continue
        window = rows_with(call.after, "window", pane.window)
        if call.maps("layout"):
            real, said = window[0].layout, call.answer.fields.get("layout")
            yield _is_the_layout(call, "layout", real, said)
            continue
        sizes = {row.pane: [row.width, row.height] for row in window}
        listed = {
            row["pane"]: [row.get("width"), row.get("height")]
            for row in call.answer.rows
            if str(row.get("pane")) in sizes
        }
        yield _is_the_layout(call, "sizes", sizes, listed)


def _is_the_layout(call: Call, aspect: str, real: object, said: object) -> Finding:
    is_right = said == real
    return verdict(
        "layout.exact", call, is_right, "wrong-answer", aspect, expected=real, actual=said
    )
