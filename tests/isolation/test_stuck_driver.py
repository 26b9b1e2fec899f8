"""A sandbox ends with the harness, though its driver is stuck in a request."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.backend import ProcessPipes
from harness.sandbox.choose import backend_named
from harness.support import limits
from harness.support.progress import silent

# A harness whose driver has one more request, which starts a marked process and never returns.
STUCK_HARNESS = '''
import sys
from harness.adapters.ports import find_port
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox, driver_sources
from harness.support.progress import silent

driver_sources()["harness.driver.commands"] += """
def hang(self, mark):
    self.tmux(["new-session", "-d", "sleep", "86400"])
    self.start(["sleep", mark], {})
    os.read(os.pipe()[0], 1)
Commands.hang = hang
"""
isolation, mark = sys.argv[1:]
environment = backend_named(isolation).prepare(Target(find_port("reference")), DEFAULT_TMUX, silent)
sandbox = Sandbox(environment)
print(sandbox.places["home"], flush=True)
sandbox.ask("hang", mark)
'''


@pytest.fixture
def mark():
    """A number of seconds for `sleep`, by which a test knows its own process among all."""
    return f"900.{int.from_bytes(os.urandom(6))}"


@pytest.fixture
def marked_tree(mark, descendants, eventually):
    """Waits for the marked process. Gives its parent's pid, and all the pids of that tree."""

    def marked():
        return [pid for pid, command in descendants(0).items() if command == f"sleep {mark} "]

    def find():
        (pid,) = eventually(marked)
        parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
        return parent, {parent, *descendants(parent)}

    return find


@pytest.fixture
def kill_a_stuck_harness(mark, marked_tree, descendants, eventually):
    """Returns the sandbox's home, once all of its processes have gone."""

    def kill(isolation, stop_the_driver=False):
        command = [sys.executable, "-c", STUCK_HARNESS, isolation, mark]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as harness:
            try:
                home = harness.stdout.readline().strip()
                assert home, "the sandbox did not start"
                driver, running = marked_tree()
                if stop_the_driver:
                    os.kill(driver, signal.SIGSTOP)
            finally:
                harness.kill()
        assert len(running) >= 4  # the driver, its server, tmux and a pane
        eventually(lambda: not running & descendants(0).keys(), 60)
        return Path(home)

    return kill


@pytest.mark.parametrize("stop_the_driver", [False, True])
def test_sigkill_ends_a_stuck_driver_with_no_sandbox(kill_a_stuck_harness, stop_the_driver):
    home = kill_a_stuck_harness("none", stop_the_driver)
    assert not home.parent.exists()


def test_sigkill_ends_a_stuck_driver_in_bubblewrap(kill_a_stuck_harness, bwrap):
    assert kill_a_stuck_harness("bwrap") == Path("/home/user")


def test_sigkill_ends_a_stuck_driver_in_a_container(kill_a_stuck_harness, docker):
    assert kill_a_stuck_harness("docker") == Path("/home/user")


@pytest.fixture
def deaf_command(mark, monkeypatch):
    """A first process that takes no notice of its stdin, and has a child."""
    monkeypatch.setattr(limits, "EXIT_SECONDS", 1.0)
    return ["/bin/sh", "-c", f"sleep {mark} & wait"]


def test_closing_ends_all_under_a_process_that_will_not_exit(
    deaf_command, marked_tree, descendants
):
    pipes = ProcessPipes(deaf_command)
    _, running = marked_tree()
    pipes.close()
    assert not running & descendants(0).keys()


def test_closing_ends_a_bubblewrap_sandbox_that_will_not_exit(
    deaf_command, marked_tree, descendants, bwrap
):
    backend = backend_named("bwrap")
    environment = backend.prepare(Target(find_port("reference")), DEFAULT_TMUX, silent)
    pipes = backend.start(environment, deaf_command)
    _, running = marked_tree()
    pipes.close()
    assert not running & descendants(0).keys()
