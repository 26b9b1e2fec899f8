"""Work in another thread, which Ctrl-C need not wait for."""

import sysconfig
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


def in_background(work: Callable[[], Value]) -> Future[Value]:
    """Start `work` in a daemon thread, and give the future of its result.

    A thread pool would not do: its threads would hold up our exit until a compiler ends.
    """
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    sysconfig.get_config_vars()  # uv's finder reads these, and loading them is not thread-safe
    threading.Thread(target=run, daemon=True).start()
    return future
