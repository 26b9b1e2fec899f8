"""The controller's side of pytest-xdist."""

import base64
import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from harness.runner.cells import Played
from harness.runner.plan import Plan
from harness.runner.plugin import CONTROLLER_KEY, PLAN_KEY

# pytest is only our scheduler, so the user's own pytest settings and plugins must not reach it.
_ARGUMENTS = (
    *("-c", os.devnull, "--rootdir", "/", "--noconftest", "--disable-plugin-autoload"),
    *("-p", "xdist.plugin", "-p", "harness.runner.plugin", "-p", "no:cacheprovider"),
    *(
        "-p",
        "no:terminal",
        "-p",
        "no:warnings",
        "-p",
        "no:tmpdir",
        "--capture=no",
        "--assert=plain",
    ),
    *("--dist", "load", "--maxschedchunk", "1"),
)


class _Controller:
    def __init__(self, plan: Plan, take: Callable[[Played], None]) -> None:
        self._plan = json.dumps(plan.to_json())
        self._take = take
        self._local: list[Any] = []
        self.stopped_by: BaseException | None = None

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[PLAN_KEY] = self._plan
        if node.gateway.spec.popen:
            node.workerinput[CONTROLLER_KEY] = os.getpid()
            self._local.append(node)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if packed := report.__dict__.pop("played", None):
            data = json.loads(packed)
            self._take(Played(**{**data, "recording": base64.b64decode(data["recording"])}))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Any:
        """Keep Ctrl-C and our own errors, which pytest would turn into an exit code."""
        try:
            return (yield)
        except BaseException as error:
            self.stopped_by = error
            for node in self._local:  # xdist would wait for their cells to end
                with contextlib.suppress(OSError):
                    node.gateway._io.popen.send_signal(signal.SIGKILL)
            return True


@contextlib.contextmanager
def _without_pytest_settings() -> Iterator[None]:
    """pytest reads these from the environment, and has no switch to ignore them."""
    names = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS")
    saved = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(saved)


def run_on_workers(plan: Plan, workers: list[str], take: Callable[[Played], None]) -> None:
    """`workers` are xdist's --tx specifications. A cell whose worker died just never comes back."""
    controller = _Controller(plan, take)
    with _without_pytest_settings():
        status = pytest.main(
            [*_ARGUMENTS, *(f"--tx={worker}" for worker in workers)], plugins=[controller]
        )
    if controller.stopped_by and not isinstance(controller.stopped_by, pytest.Session.Interrupted):
        raise controller.stopped_by
    if status == pytest.ExitCode.INTERRUPTED and not controller.stopped_by:
        raise KeyboardInterrupt
