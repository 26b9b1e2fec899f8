"""Faults that show only when something goes wrong during a call."""

import os
import subprocess
import time
from collections.abc import Callable
from threading import Event
from typing import IO, Any

from . import arranging, following, keys, ongoing, protocol, running, tmux, tools, waiting
from .faults import fault
from .patching import Work, _replace, wrap_tool
from .tmux import Json, Refusal, TmuxRow, capture_pane, find
from .tools import Function


def _on_refusal(name: str, instead: Callable[[Json], Json]) -> None:
    """Where the tool would refuse, have it call `instead` with its arguments."""

    def changed(work: Work, given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return instead(given)

    wrap_tool(name, changed)


@fault
def waits_for_tmux_for_ever() -> None:
    ongoing._SECONDS_FOR_TMUX = ongoing._SECONDS_IN_A_HURRY = 1e6


@fault
def freezes_with_tmux() -> None:
    """It holds the lock on its output while a listing runs."""

    def locked(work: Work, _: Json) -> Json:
        with protocol._output:
            return work()

    wrap_tool("list_panes", locked)


@fault
def takes_a_stall_for_an_end() -> None:
    def died(given: Json) -> Json:
        raise Refusal(f"pane {given['pane']} has died", "pane_died")

    _on_refusal("wait_for_text", died)


@fault
def types_after_a_cancellation() -> None:
    def typed(work: Work, _: Json) -> Json:
        ongoing.call.cancelled = Event()
        return work()

    wrap_tool("send_text", typed)


@fault
def ignores_a_failed_capture() -> None:
    _on_refusal("capture", lambda given: {"pane": given["pane"], "text": ""})


@fault
def crashes_when_its_target_goes() -> None:
    def crash(_: Json) -> Json:
        raise Refusal("Unexpected error: list index out of range")

    _on_refusal("capture", crash)


@fault
def waits_in_the_next_tmux() -> None:
    def any_generation(entity: str, id: str, generation: str | None = None) -> TmuxRow:
        return find(entity, id)

    tmux.find = any_generation


@fault
def presses_enter_apart() -> None:
    def typed(cancelled: Event, enter: bool = False, **given: Any) -> Json:
        result = original(cancelled, **given)
        if enter:
            tmux.tmux("send-keys", "-t", given["pane"], "Enter")
        return result

    original: Function = _replace("send_text", typed)


@fault
def follows_in_two_reads() -> None:
    def apart(pane: str, history: bool) -> tuple[TmuxRow, str]:
        return find("pane", pane), capture_pane(pane, history)

    following.row_and_text = apart  # type: ignore[attr-defined]


@fault
def types_in_the_next_tmux() -> None:
    keys.find = lambda entity, id, generation=None: find(entity, id)  # type: ignore[attr-defined]


@fault
def drops_a_paste_at_exit() -> None:
    def unless_exiting(*words: str, **more: str) -> str:
        if ongoing.exiting.is_set() and words[0] != "load-buffer":
            raise Refusal("the client has gone")
        return tmux.tmux(*words, **more)

    keys.tmux = unless_exiting  # type: ignore[attr-defined]


@fault
def times_out_without_a_last_look() -> None:
    def wait(cancelled: Event, pane: str, text: str, timeout: float, **_: Any) -> Json:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if text in capture_pane(pane):
                return {"pane": pane, "found": True}
            cancelled.wait(0.1)
        return {"pane": pane, "found": False}

    _replace("wait_for_text", wait)


@fault
def begins_a_wait_again() -> None:
    def wait(work: Work, _: Json) -> Json:
        try:
            return work()
        except Refusal:
            return work()

    wrap_tool("wait_for_text", wait)


@fault
def runs_on_after_a_respawn() -> None:
    running.expanded = lambda target, format: ""  # type: ignore[attr-defined]


@fault
def takes_no_key_during_a_run() -> None:
    busy = []

    def run(work: Work, given: Json) -> Json:
        busy.append(given["pane"])
        return work()

    def press(work: Work, given: Json) -> Json:
        if given["pane"] in busy:
            raise Refusal("a run has that pane")
        return work()

    wrap_tool("run", run)
    wrap_tool("press_key", press)


@fault
def waits_on_after_a_cancellation() -> None:
    def wait(work: Work, _: Json) -> Json:
        ongoing.call.cancelled = Event()  # so that only the pause between two polls can end it
        return work()

    wrap_tool("wait_for_text", wait)


@fault
def drops_its_replies_at_exit() -> None:
    def unless_exiting(line: bytes) -> None:
        if not ongoing.exiting.wait(0.2):
            write_line(line)

    write_line = protocol.write_line
    protocol.write_line = unless_exiting


def _on_a_failed_command(instead: Callable[[Callable[[], str], Refusal], str]) -> None:
    """Where a tmux client fails in silence, `instead` gets a way to run it again, and the error."""

    def changed(*words: str, **more: str) -> str:
        try:
            return original(*words, **more)
        except Refusal as refusal:
            if str(refusal) not in ("tmux failed", "tmux does not answer"):
                raise
            return instead(lambda: original(*words, **more), refusal)

    original = tmux.tmux
    tmux.tmux = tools.tmux = keys.tmux = changed  # type: ignore[attr-defined]


@fault
def takes_a_killed_client_for_no_rows() -> None:
    _on_a_failed_command(lambda again, refusal: "")


@fault
def sends_a_lost_command_again() -> None:
    _on_a_failed_command(lambda again, refusal: again())


@fault
def says_a_lost_command_did_nothing() -> None:
    def deny(again: Callable[[], str], refusal: Refusal) -> str:
        refusal.may_have_acted = False
        raise refusal

    _on_a_failed_command(deny)


@fault
def takes_a_failure_for_no_tmux() -> None:
    def blame(again: Callable[[], str], refusal: Refusal) -> str:
        raise Refusal("tmux is not running")

    _on_a_failed_command(blame)


@fault
def stays_broken_after_a_failure() -> None:
    failures: list[Refusal] = []

    def capture(work: Work, _: Json) -> Json:
        if failures:
            raise Refusal("the connection is closed")
        try:
            return work()
        except Refusal as refusal:
            failures.append(refusal)
            raise

    wrap_tool("capture", capture)


@fault
def takes_the_newest_window_for_its_own() -> None:
    def create(work: Work, _: Json) -> Json:
        work()
        return max(tmux.rows(), key=lambda row: int(row.window[1:])).reply

    wrap_tool("new_window", create)


@fault
def loses_a_late_signal() -> None:
    waiting.withdraw = lambda waiter, channel: None


@fault
def takes_any_wakening_for_a_signal() -> None:
    _on_refusal("wait_for_channel", lambda _: {"found": True})


@fault
def reads_in_the_next_tmux() -> None:
    tmux._only_in = lambda generation, line: line


@fault
def starts_afresh_from_a_strange_cursor() -> None:
    def follow(cancelled: Event, cursor: str | None = None, **given: Any) -> Json:
        if cursor not in following._ROWS_AT_CURSOR:
            cursor = None
        return original(cancelled, cursor=cursor, **given)

    original: Function = _replace("follow", follow)


@fault
def enters_inside_the_brackets() -> None:
    def pieces(text: str, enter: bool, bracket: bool) -> list[tuple[str, str]]:
        return [(text + "\r" if enter else text, "-pdrb" if bracket else "-drb")]

    keys.pieces_to_paste = pieces


@fault
def awaits_no_shell() -> None:
    def run(work: Work, given: Json) -> Json:
        if not find("pane", given["pane"])["command"].endswith("sh"):
            raise Refusal("the pane runs no shell")
        return work()

    wrap_tool("run", run)


@fault
def ignores_a_failed_rename() -> None:
    _on_refusal("rename", lambda given: find(given["kind"], given["id"]).reply)


@fault
def has_no_code_for_an_end() -> None:
    def untyped(_: Json) -> Json:
        raise Refusal("the pane has gone")

    _on_refusal("wait_for_text", untyped)


@fault
def waits_for_the_end_of_output() -> None:
    def piped(line: list[str], stdin: IO[bytes], stdout: IO[bytes]) -> "subprocess.Popen[bytes]":
        return original(["sh", "-c", '"$@" | cat', "sh", *line], stdin, stdout)

    original = tmux.start_client
    tmux.start_client = piped


@fault
def tidies_away_another_buffer() -> None:
    def delete(buffer: str) -> None:
        tmux.tmux("delete-buffer", "-b", buffer)

    keys.delete_if_there = delete


@fault
def takes_a_failure_for_a_missing_target() -> None:
    def missing(_: Json) -> Json:
        raise Refusal("it could not be looked up", "not_found")

    _on_refusal("list_panes", missing)


@fault
def answers_before_tmux_has_exited() -> None:
    arranging.await_exit = lambda pid: None


@fault
def takes_a_moved_window_for_gone() -> None:
    def rename(work: Work, given: Json) -> Json:
        session = find(given["kind"], given["id"]).session
        reply = work()
        if reply["session"] != session:
            raise Refusal(f"there is no window {given['id']}")
        return reply

    wrap_tool("rename", rename)


@fault
def blocks_on_a_long_input() -> None:
    def piped(line: list[str], stdin: IO[bytes], stdout: IO[bytes]) -> "subprocess.Popen[bytes]":
        read_end, write_end = os.pipe()
        with os.fdopen(read_end, "rb") as given:
            client = original(line, given, stdout)
        with os.fdopen(write_end, "wb") as pipe:
            pipe.write(stdin.read())
        return client

    original = tmux.start_client
    tmux.start_client = piped


@fault
def finishes_a_cancelled_batch() -> None:
    def to_its_end(_: Event, **given: Any) -> Json:
        ongoing.call.cancelled = Event()
        return original(ongoing.call.cancelled, **given)

    original: Function = _replace("input_batch", to_its_end)
