"""What a right server may do. REFERENCE_HABITS names these functions, with commas between.

The folder habits, beside this server, says how an adapter declares each one.
"""

from . import cautious, choices, lenient, process, replies, unstated
from .base import HABITS

# They register their habits.
__all__ = ["cautious", "choices", "lenient", "process", "replies", "unstated"]


def adopt(names: list[str]) -> None:
    for name in names:
        if name not in HABITS:
            raise SystemExit(f"REFERENCE_HABITS names {name!r}, which is no habit")
    # Some habits wrap the same tool, so they are always taken up in one order.
    for name, take_up in HABITS.items():
        if name in names:
            take_up()
