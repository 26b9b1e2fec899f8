"""Validate against a schema that a server published: no network, and no unbounded work."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from harness.support import limits
from harness.support.text import fold

if TYPE_CHECKING:
    from jsonschema import ValidationError


class UnusableSchema(Exception):
    """The schema cannot be applied, so nothing is known about the value."""


@contextlib.contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise UnusableSchema in a block that uses more CPU time than this.

    The clock is not used, so that a busy machine causes no failure.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # signals reach the main thread only
        return

    def give_up(*_: object) -> NoReturn:
        raise UnusableSchema(f"validation took more than {seconds:.0f} s of CPU")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def violation(schema: Any, value: Any) -> str | None:
    """Where and how `value` breaks `schema`, or None. Raises UnusableSchema."""
    error = first_error(schema, value)
    if error is None:
        return None
    return f"{error.json_path}: {fold(error.message, 160)}"


def first_error(schema: Any, value: Any) -> "ValidationError | None":
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        with cpu_limit(limits.SCHEMA_CPU_SECONDS):
            dialect = validators.validator_for(schema, default=Draft202012Validator)
            # An empty registry fetches nothing.
            errors = dialect(schema, registry=Registry()).iter_errors(value)
            error: ValidationError | None = best_match(errors)
    except UnusableSchema:
        raise
    except Unresolvable as unresolved:
        raise UnusableSchema(f"its $ref {unresolved.ref!r:.80} leads nowhere") from None
    except RecursionError:
        raise UnusableSchema("its $ref leads back to itself for ever") from None
    except Exception as malformed:  # jsonschema raises all sorts on a schema that is not one
        raise UnusableSchema(f"it is malformed ({type(malformed).__name__})") from None
    return error
