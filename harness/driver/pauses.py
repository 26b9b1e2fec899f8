"""Notice when this process stood still, as after Ctrl-Z or in a frozen container."""

import functools
import threading
import time

from harness.support import limits

_TICK_SECONDS = 0.2


class _Watch:
    """A thread looks at the clock several times a second, so a long gap is time that we lost."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_monotonic = time.monotonic()
        self._last_wall = time.time()
        self._lost = 0.0
        threading.Thread(target=self._tick_for_ever, daemon=True).start()

    def _tick_for_ever(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self.tick()

    def tick(self) -> float:
        """Look at the clocks, and return all the time that has been lost so far."""
        with self._lock:
            monotonic = time.monotonic()
            wall = time.time()
            # Only the wall clock runs while a machine is suspended.
            gap = max(monotonic - self._last_monotonic, wall - self._last_wall)
            self._last_monotonic = monotonic
            self._last_wall = wall
            if gap > limits.PAUSE_SECONDS:
                self._lost += gap
            return self._lost


@functools.cache
def _watch() -> _Watch:
    return _Watch()


def lost_seconds() -> float:
    """All the time that this process has lost since the first call."""
    # After a pause the caller may wake before the thread does, so it looks at the clock itself.
    return _watch().tick()
