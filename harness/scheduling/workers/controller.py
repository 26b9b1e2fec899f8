"""The controller's side of pytest-xdist."""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from harness.model.stored import from_json
from harness.scheduling.cells import Played
from harness.scheduling.plan import Plan
from harness.scheduling.workers.plugin import CONTROLLER_KEY, PLAN_KEY

# pytest is only our scheduler, so the user's own pytest settings and plugins must not reach it.
# Each is one word, because xdist takes a word that names an existing file for a test to send.
_ARGUMENTS = (
    *(f"--config-file={os.devnull}", "--rootdir=/", "--noconftest", "--disable-plugin-autoload"),
    *("-pxdist.plugin", "-pharness.scheduling.workers.plugin"),
    *("-pno:cacheprovider", "-pno:terminal", "-pno:warnings", "-pno:tmpdir"),
    *("--capture=no", "--assert=plain", "--dist=load", "--maxschedchunk=1"),
)


class _Controller:
    def __init__(self, plans: list[Plan], take: Callable[[Played], None]) -> None:
        self._plans = [json.dumps(plan.to_json()) for plan in plans]
        self._take = take
        self._local: list[Any] = []
        self.stopped_by: BaseException | None = None

    def pytest_xdist_setupnodes(self, config: Any) -> None:
        """Workers have their own pytest, so xdist need not copy ours to them."""
        config.pluginmanager.getplugin("dsession").nodemanager.roots = []

    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        node.workerinput[PLAN_KEY] = self._plans[int(spec.plan)]
        if spec.popen and not spec.via:
            node.workerinput[CONTROLLER_KEY] = os.getpid()
            self._local.append(node)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if packed := report.__dict__.pop("played", None):
            self._take(from_json(json.loads(packed), Played))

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
    run_on_each([(worker, plan) for worker in workers], take)


def run_on_each(workers: list[tuple[str, Plan]], take: Callable[[Played], None]) -> None:
    """The plans have the same cells, and differ in where each worker has installed the ports."""
    controller = _Controller([plan for _, plan in workers], take)
    # The number is in the specification, since a worker that replaces a dead one inherits that.
    options = [f"--tx={worker}//plan={index}" for index, (worker, _) in enumerate(workers)]
    with _without_pytest_settings():
        status = pytest.main([*_ARGUMENTS, *options], plugins=[controller])
    if controller.stopped_by and not isinstance(controller.stopped_by, pytest.Session.Interrupted):
        raise controller.stopped_by
    if status == pytest.ExitCode.INTERRUPTED and not controller.stopped_by:
        raise KeyboardInterrupt
