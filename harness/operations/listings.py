"""Does a listing hold all that tmux has, and nothing else?"""

from collections import Counter
from collections.abc import Iterator

from harness.adapters.support import placeholders_of
from harness.evidence.findings import Finding, broken, check, verdict
from harness.evidence.view import View
from harness.model.tmux import rows_with


@check("listing.complete")
def listings_hold_everything(view: View) -> Iterator[Finding]:
    for call in view.successes_on("listing.complete"):
        if not call.after:
            continue
        entity, rows = call.operation.about, call.after["rows"]
        if call.target and placeholders_of(call.mapping) - {"page"}:
            rows = rows_with(call.after, *call.target)
        real = {row[entity] for row in rows}
        listed = {str(row.get(entity)) for row in call.answer.rows}
        summary = f"{call.name} leaves out {len(real - listed)} and adds {len(listed - real)}"
        yield verdict(
            "listing.complete", call, listed == real, summary, sorted(real), sorted(listed)
        )
        # A tool may give a row for each pane and each link, as tmux does, but no more.
        most = Counter(row[entity] for row in call.after["rows"])
        for id, times in Counter(str(row.get(entity)) for row in call.answer.rows).items():
            if times > most[id] > 0:
                yield broken("listing.complete", call, f"{call.name} lists {id} {times} times")


@check("layout.exact")
def layout_is_tmuxs(view: View) -> Iterator[Finding]:
    for call in view.successes_on("layout.exact"):
        window = rows_with(call.after, "window", call.pane_in(call.after).get("window"))
        if not window:
            continue
        if call.maps("layout"):
            real, said = window[0]["layout"], call.answer.fields.get("layout")
            yield verdict(
                "layout.exact", call, said == real, "the layout is not tmux's", real, said
            )
            continue
        sizes = {row["pane"]: [row["width"], row["height"]] for row in window}
        listed = {
            row["pane"]: [row.get("width"), row.get("height")]
            for row in call.answer.rows
            if str(row.get("pane")) in sizes
        }
        summary = "the panes' sizes are not tmux's"
        yield verdict("layout.exact", call, listed == sizes, summary, sizes, listed)
