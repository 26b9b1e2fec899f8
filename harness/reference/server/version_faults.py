"""Faults that show only with two versions of tmux, or with an old one."""

import sys

from . import tmux as tmux_module
from .faults import fault
from .patching import Work, alter_listed_panes, wrap_tool
from .tmux import Json, Refusal, TmuxRow, tmux


def _versions_differ() -> bool:
    return tmux("-V").split()[1] != tmux("display-message", "-p", "#{version}").strip()


def _tmux_is_old() -> bool:
    return tmux("-V").split()[1] < "3.3"


@fault
def takes_any_failure_for_no_tmux() -> None:
    original = tmux_module._rows_or_none

    def rows_or_none() -> list[TmuxRow]:
        try:
            return original()
        except Refusal:
            return []

    tmux_module._rows_or_none = rows_or_none


@fault
def takes_a_failure_for_a_timeout() -> None:
    def unchecked(work: Work, given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return {"pane": given["pane"], "found": False}

    wrap_tool("wait_for_text", unchecked)


# The next two stand for a server that works through a control client, and trusts its silence.


@fault
def reads_nothing_from_another_version() -> None:
    def blank(work: Work, _: Json) -> Json:
        reply = work()
        return reply | {"text": ""} if _versions_differ() else reply

    wrap_tool("capture", blank)


@fault
def types_nothing_into_another_version() -> None:
    def unsent(work: Work, given: Json) -> Json:
        return {"pane": given["pane"]} if _versions_differ() else work()

    wrap_tool("send_text", unsent)


@fault
def lists_nothing_on_an_old_tmux() -> None:
    if _tmux_is_old():
        alter_listed_panes(lambda _: [])


@fault
def refuses_a_tmux_that_it_claims() -> None:
    def refused(work: Work, given: Json) -> Json:
        raise Refusal("this tmux is too old")

    if _tmux_is_old():
        wrap_tool("capture", refused)


@fault
def will_not_start_on_a_tmux_that_it_claims() -> None:
    if _tmux_is_old():
        sys.exit("this tmux is too old")
