"""Where a call put a new pane or window, and which variant of its operation that shows."""

from harness.contract.operations import Operation
from harness.model.state import PaneRow, State, new_row, rows_with
from harness.support.files import Json


def side_of(new: PaneRow, old: PaneRow) -> str:
    if (new.top, new.left) == (old.top, old.left + old.width + 1):
        return "right"
    if (new.left, new.top) == (old.left, old.top + old.height + 1):
        return "below"
    return "elsewhere"


def variants_shown(
    operation: Operation, args: Json, before: State | None, after: State | None
) -> dict[str, str]:
    """An adapter need not declare these variants, since tmux shows which one the port has."""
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
        for old in rows_with(after, "pane", args["pane"])[:1]:
            shown["default_split"] = side_of(new, old)
    return shown
