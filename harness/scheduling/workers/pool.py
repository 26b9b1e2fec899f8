"""The pool of worker processes, as the controller sees it. pytest-xdist does the work."""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from harness.model.stored import to_json
from harness.scheduling.workers.jobs import WorkerGroup
from harness.scheduling.workers.plugin import CONTROLLER_KEY, JOB_KEY, MESSAGE_KEY
from harness.support.files import Json

# Each is one word, because xdist takes a word that names an existing file for a test to send.
_ARGUMENTS = (
    # pytest is only our scheduler, so the user's own settings and plugins must not reach it.
    f"--config-file={os.devnull}",
    "--rootdir=/",
    "--noconftest",
    "--disable-plugin-autoload",
    "-pxdist.plugin",
    "-pharness.scheduling.workers.plugin",
    # It is to print nothing and write nothing.
    "-pno:cacheprovider",
    "-pno:terminal",
    "-pno:warnings",
    "-pno:tmpdir",
    "--capture=no",
    "--assert=plain",
    # Tasks are handed out in order and one at a time, since they differ so much in length.
    "--dist=load",
    "--maxschedchunk=1",
)


def run_on_workers(
    groups: list[WorkerGroup],
    on_message: Callable[[Json], None],
    on_loss: Callable[[], None] = lambda: None,
) -> None:
    """Have the groups share the tasks, which are the same in each group's job.

    `on_loss` is called when a worker dies or a task raises an exception. That task is not tried
    again, and a new worker takes the place of a dead one.

    Ctrl-C, or an exception from either callback, kills this machine's workers and is raised here.
    """
    controller = _Controller(groups, on_message, on_loss)
    arguments = list(_ARGUMENTS)
    for index, group in enumerate(groups):
        # The index is in the specification, since a worker that replaces a dead one inherits that.
        arguments.append(f"--tx={group.count}*{group.spec}//job={index}")
    with _without_pytest_settings():
        status = pytest.main(arguments, plugins=[controller])
    if controller.stopped_by is None:
        if status == pytest.ExitCode.INTERRUPTED:  # while the workers started or ended
            raise KeyboardInterrupt
    elif not isinstance(controller.stopped_by, pytest.Session.Interrupted):
        raise controller.stopped_by


class _Controller:
    """The pytest plugin that sends each worker its job, and takes its messages."""

    def __init__(
        self,
        groups: list[WorkerGroup],
        on_message: Callable[[Json], None],
        on_loss: Callable[[], None],
    ) -> None:
        self._jobs = [json.dumps(to_json(group.job)) for group in groups]
        self._on_message = on_message
        self._on_loss = on_loss
        self._local_nodes: list[Any] = []
        self.stopped_by: BaseException | None = None

    def pytest_xdist_setupnodes(self, config: Any) -> None:
        """Workers have their own pytest, so xdist need not copy ours to them."""
        config.pluginmanager.getplugin("dsession").nodemanager.roots = []

    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        node.workerinput[JOB_KEY] = self._jobs[int(spec.job)]
        if spec.popen and not spec.via:
            node.workerinput[CONTROLLER_KEY] = os.getpid()
            self._local_nodes.append(node)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if message := getattr(report, MESSAGE_KEY, None):
            self._on_message(json.loads(message))
        elif report.failed and report.when == "call":
            self._on_loss()

    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self._on_loss()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Any:
        """Keep Ctrl-C and our own errors, which pytest would turn into an exit code."""
        try:
            return (yield)
        except BaseException as error:
            self.stopped_by = error
            for node in self._local_nodes:
                # xdist 3.9 would wait for its task to end, and has no public way to kill it.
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
