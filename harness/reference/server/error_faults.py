"""Faults of a server whose errors claim more than it knows."""

from . import methods
from .faults import fault
from .patching import _alter
from .tmux import Json, Refusal


def _every_error_says(**claims: object) -> None:
    original = methods.error_of
    methods.error_of = lambda refusal: original(refusal) | claims


def _fails_afterwards(name: str) -> None:
    def fail(_: Json) -> Json:
        raise Refusal("tmux could not be read")

    _alter(name, fail)


@fault
def says_that_nothing_was_ever_done() -> None:
    _every_error_says(effects="none")


@fault
def always_says_to_retry() -> None:
    _every_error_says(retry=True)


@fault
def denies_a_pane_that_it_made() -> None:
    _every_error_says(effects="none")
    _fails_afterwards("split")


@fault
def says_to_type_it_again() -> None:
    _every_error_says(retry=True)
    _fails_afterwards("send_text")
