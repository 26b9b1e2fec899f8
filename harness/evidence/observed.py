"""What the conductor saw during a step, apart from the wire and tmux's state."""

from harness.model.stored import Record
from harness.support.files import Json


class FedText(Record, frozen=True, array_like=True):
    """Text that the harness made a pane print."""

    pane: str
    text: str


class PrintedByTmux(Record, frozen=True):
    """The outcome of a plain tmux command that the harness ran, to compare a reply with."""

    status: int
    stdout: str
    stderr: str


class Leftovers(Record, frozen=True):
    """What a server still held, some time after a call or the server itself had ended."""

    released: bool  # it held no more than it did before the step
    clients: int  # how many clients tmux had, of every kind
    helpers: list[str]  # the command of each process that it had running outside the panes
    extra: tuple[str, ...] = ()  # those of `helpers` that were not running before the step


class Observed(Record, frozen=True):
    """A step's `observed`, by name. A field is None or empty if the step did not look for it."""

    fed: tuple[FedText, ...] = ()
    stalled: str | None = None  # a pane that could not be fed, because tmux had stopped reading it
    events_at: tuple[
        float, ...
    ] = ()  # when each action under `during` was done, on the wire's clock
    repeated: tuple[
        int, ...
    ] = ()  # the indexes of the earlier steps whose calls this one made again
    release: Leftovers | None = None
    printed: PrintedByTmux | None = None
    stored_name: str | None = None  # the name that plain tmux stores, when given the call's name
    variables: Json | None = None  # those that a new program has, of all that any call has given
    is_signalled: bool | None = None  # whether tmux had a signal waiting on the call's channel
    unreachable: str | None = None  # why our own client could not reach tmux after a refusal

    # Of a disturbed call. Times are on the wire's clock, and states are indexes of the recording's.
    disturbed_at: float | None = None  # None if the call was over before its point came
    commands_passed: int = 0  # how many came before a point that is named by its command
    before_change: int | None = None  # tmux while the server was held
    after_change: int | None = None
    printed_before_change: PrintedByTmux | None = None
    clients_lost: int = 0  # how many of the server's tmux clients were detached or killed
    resumed_at: float | None = None
    let_go: bool | None = None  # whether a cancelled wait ended its tmux clients during the stall
    when_given_up: int | None = None  # tmux with all that it had been given during a stall
    had_effect: bool | None = None  # whether the call's own work shows in tmux

    # From the probes of calls.
    timeout: float | None = None  # that of the call which was cancelled
    spoilt: tuple[str, ...] = ()  # for each spoilt call in turn, the argument that was spoilt
    guessed: tuple[str, ...] = ()  # the unmapped tools for which an argument had to be made up

    # From the probes of a policy. These four are indexes into the recording's servers.
    unset: int | None = None  # started with no choice of toolsets
    empty: int | None = None  # started with an empty choice
    teardown: int | None = None  # started with the toolset `teardown` alone
    narrowed: int | None = None  # started with one tool added and one excluded
    removal: str | None = None  # a tool that belongs to `teardown`
    added: str | None = None
    excluded: str | None = None
    batch: str | None = None  # the operation through which the excluded tool was tried

    # From the probe that uses the official client.
    revision: str | None = None  # the one that it chose
    doing: str | None = None  # the last thing that it began
    error: str | None = None  # the class of the exception that stopped it
    detail: str | None = None  # the message of that exception
