"""The call that a thread is serving: whether it is still wanted, and what it has done so far."""

import contextlib
import threading
import time
from collections.abc import Iterator

_SECONDS_FOR_TMUX = 10.0
_SECONDS_IN_A_HURRY = 2.0  # once the call's own timeout is up, or the server is to exit

exiting = threading.Event()


class _OngoingCall(threading.local):
    """Each thread sees its own."""

    def __init__(self) -> None:
        self.begin(threading.Event(), None)

    def begin(self, cancelled: threading.Event, timeout: object) -> None:
        self.cancelled = cancelled
        self.has_written = False  # tmux was given a command that changes something
        self._deadline = float("inf")
        if isinstance(timeout, int | float):
            self._deadline = time.monotonic() + min(timeout, threading.TIMEOUT_MAX)

    @property
    def seconds_for_tmux(self) -> float:
        """How long one tmux command may take."""
        if exiting.is_set() or time.monotonic() > self._deadline:
            return _SECONDS_IN_A_HURRY
        return _SECONDS_FOR_TMUX

    @contextlib.contextmanager
    def tidying_up(self) -> Iterator[None]:
        """The tmux commands in this block are run even if the call has been cancelled."""
        cancelled = self.cancelled
        self.cancelled = threading.Event()
        try:
            yield
        finally:
            self.cancelled = cancelled


call = _OngoingCall()
