"""Where a call put a new pane or window, and which variant of its operation that shows."""

from harness.contract.operations import Operation
from harness.model.state import PaneRow, State, new_row, rows_with
from harness.support.files import Json


def side_of(new: PaneRow, old: PaneRow) -> str:
    """Where a new pane is, seen from the one that was split. A border of one cell parts them."""
    # A scrollbar, of one cell by default, may stand beside the border.
    if new.top == old.top and new.left - old.left - old.width in (1, 2):
        return "right"
    if (new.left, new.top) == (old.left, old.top + old.height + 1):
        return "below"
    return "elsewhere"


def variants_shown(
    operation: Operation, args: Json, before: State | None, after: State | None
) -> dict[str, str]:
    """The port's choice for each convention that a new pane shows, by the convention's name.

    An adapter need not declare these, since tmux shows which choice the port has made.
    """
    new = new_row(before, after)
    if new is None:
        return {}
    shown = {}
    if "split_focus" in operation.variants and "focus" not in args:
        shown["split_focus"] = "moves" if new.active else "stays"
    if "window_focus" in operation.variants and "focus" not in args:
        rows = rows_with(after, "pane", new.pane)
        # In another session of its group, tmux itself may make it the current one.
        own = [row for row in rows if row.session == args.get("session")] or rows
        is_current = any(row.window_active for row in own)
        shown["window_focus"] = "moves" if is_current else "stays"
    if "default_split" in operation.variants and "direction" not in args:
        old_rows = rows_with(after, "pane", args["pane"])
        if old_rows:
            shown["default_split"] = side_of(new, old_rows[0])
    return shown
