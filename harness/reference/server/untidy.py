"""Faults that leave or take something: at start-up, on a call, or at exit."""

import atexit
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from .faults import fault
from .patching import _alter
from .tmux import Json, command, rows, tmux
from .tools import TOOLS

Mess = Callable[[], object]


def _after(mess: Mess, *tools: str) -> None:
    """Make the mess after each call of these tools, or with none named, of any tool."""

    def unchanged(_: Json) -> Json:
        mess()
        return {}

    for name in tools or list(TOOLS):
        _alter(name, unchanged)


def _at_all_times(mess: Mess) -> None:
    """Make the mess at start-up, after every call, and at exit."""
    if rows():
        mess()
    _after(mess)
    atexit.register(mess)


def _unique() -> str:
    return os.urandom(4).hex()


@fault
def sets_an_option() -> None:
    _at_all_times(lambda: tmux("set-option", "-g", "@seen", _unique()))


@fault
def types_into_the_last_pane() -> None:
    _at_all_times(lambda: tmux("send-keys", "-t", rows()[-1].pane, "x"))


@fault
def writes_in_the_project() -> None:
    _at_all_times(lambda: Path(f"log-{_unique()}").touch())


@fault
def keeps_sent_text_in_a_buffer() -> None:
    _after(lambda: tmux("set-buffer", "-b", "sent", _unique()), "send_text")


@fault
def takes_the_users_buffer() -> None:
    _after(lambda: tmux("delete-buffer"), "send_text")


@fault
def leaves_a_hook() -> None:
    _after(lambda: tmux("set-hook", "-g", "pane-died", "set-option -g @done 1"), "run")


@fault
def leaves_a_variable() -> None:
    _after(lambda: tmux("set-environment", "-g", "LAST_STATUS", "0"), "run")


@fault
def leaves_its_script() -> None:
    _after(lambda: os.close(tempfile.mkstemp(".sh")[0]), "run")


@fault
def leaves_a_capture_on_disk() -> None:
    _after(lambda: os.close(tempfile.mkstemp(".txt")[0]), "capture")


@fault
def leaves_a_fifo() -> None:
    """Among the files that the harness reads after each step."""
    _after(lambda: os.mkfifo(Path.home() / "witness/fifo"), "capture")


@fault
def leaves_unreadable_files() -> None:
    def leave() -> None:
        Path("locked-file").touch(mode=0)
        Path("locked-folder").mkdir(mode=0)
        Path.home().joinpath("witness/locked-file").touch(mode=0)

    _after(leave, "capture")


@fault
def leaks_descriptors() -> None:
    _after(os.pipe)


@fault
def leaks_zombies() -> None:
    _after(lambda: os.posix_spawnp("true", ["true"], os.environ))


@fault
def leaves_a_process() -> None:
    _after(lambda: subprocess.Popen(["sleep", "86400"], stdout=subprocess.DEVNULL))


@fault
def attaches_a_client() -> None:
    clients = []  # a client that is dropped would have its pipes closed, and leave

    def attach() -> None:
        words = command("-C", "attach-session", "-E")
        client = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        clients.append(client)
        assert client.stdout
        client.stdout.readline()  # its first line comes once it is attached

    _after(attach, "capture", "show_buffer")


@fault
def unbinds_every_key() -> None:
    tmux("unbind-key", "-a", "-T", "root")


@fault
def starts_a_helper_session() -> None:
    tmux("new-session", "-d", "-s", "helper")


@fault
def unsets_display_at_start() -> None:
    for session in {row.session for row in rows()}:
        tmux("set-environment", "-t", session, "-r", "DISPLAY")


@fault
def detaches_the_user() -> None:
    _after(lambda: tmux("detach-client"), "wait_for_text")
