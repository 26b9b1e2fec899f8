"""What a refusal says went wrong. MCP gives a tool's errors no codes, so its words are read."""

import json
import re

from harness.evidence.view import Call
from harness.model.wire import dig

_INTERNAL_ERROR = -32603  # JSON-RPC's code
_INTERNAL = re.compile(r"internal[ _]error|unexpected error|traceback", re.I)
# What the ports' languages say of a slip in the code itself. No server raises these on purpose.
_SLIP = re.compile(
    r"\b(UnboundLocal|Name|Attribute|Reference|NoMethod|Method|UndefVar|Bounds|ZeroDivision)Error\b"
    r"|\b(NullPointer|NullReference|ClassCast|\w*IndexOutOf\w+)Exception\b"
    r"|cannot access local variable|object has no attribute|missing \d+ required \w+ argument"
    r"|Cannot read properties of|undefined method|nil pointer dereference|panicked at"
)
# A handler of last resort passes on the exception's class, or its stack.
_LAST_RESORT = re.compile(
    r"(?i:unexpected|unhandled|uncaught) (?i:error|exception)\W+[\w.]*(Error|Exception)\b"
    r"|Traceback \(most recent call last\)"
)
_TIMEOUT = re.compile(r"time[ds]?[ _-]?out|deadline|expired|time is up", re.I)
_END = re.compile(
    r"(?<![a-z])(gone|dead|died|closed|ended|exited|killed|removed|unavailable)(?![a-z])"
    r"|lost server|no longer|no server|no such|not[ _]?(found|exist|running)"
    r"|can.?t find|cannot find|could not find",
    re.I,
)

# ID stands for the thing's id, and KIND for "pane", "window" or "session".
_MISSING = (
    r"(can.?t|cannot|could not) find \w+:? ['\"]?ID",
    r"no (such )?(pane|window|session):? ['\"]?ID",
    r"not found:? ['\"]?ID",
    r"ID['\"]? (is |was |has )?(gone|dead|died|closed|ended|not found|no longer|does not exist)",
    r"\bthe KIND (is|was|has) (gone|dead|died|been closed|ended|not found)",
    r"\bKIND (not found|no longer exists|does not exist)\W*$",
)
_NO_TMUX = re.compile(
    r"no (tmux )?server (is )?running"
    r"|\btmux( server)? (is |has )?(gone|dead|died|ended|not running|no longer running)",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.;?!])\s|\n")
_HEDGE = re.compile(r"\b(may|might|perhaps|probably|possibly|if|whether|unless|or)\b|\?", re.I)


def says_it_is_missing(error: str, kind: str, names: list[str]) -> bool:
    """Whether the error says so of that very pane, window or session."""
    whole_id = "(" + "|".join(map(re.escape, names)) + r")(?!\w)"
    for claim in _claims_in(error):
        for pattern in _MISSING:
            if re.search(pattern.replace("KIND", kind).replace("ID", whole_id), claim, re.I):
                return True
    return False


def says_tmux_is_gone(error: str) -> bool:
    return any(_NO_TMUX.search(claim) for claim in _claims_in(error))


def _claims_in(error: str) -> list[str]:
    """Its sentences, but for advice that only mentions a chance."""
    return [each for each in _SENTENCE_END.split(error) if not _HEDGE.search(each)]


def shows_an_exception(error: str) -> bool:
    """Whether the words are those of an exception that the server did not expect."""
    return bool(_SLIP.search(error) or _LAST_RESORT.search(error))


def is_internal(call: Call) -> bool:
    """Whether the refusal calls itself a fault of the server's own."""
    response = call.exchanges[-1].response
    if dig(response, "error", "code") == _INTERNAL_ERROR:
        return True
    return bool(_INTERNAL.search(call.answer.error_text + json.dumps(response)))


def hides_a_timeout(call: Call) -> bool:
    """Whether the refusal is an internal error that says nothing of time running out."""
    return _is_internal_without(_TIMEOUT, call)


def hides_an_end(call: Call) -> bool:
    """Whether the refusal is an internal error that says nothing of a pane or tmux being gone."""
    return _is_internal_without(_END, call)


def _is_internal_without(words: re.Pattern[str], call: Call) -> bool:
    if call.answer.status != "refusal":
        return False
    error = call.answer.error_text
    # The words of a slip may be anything, such as the name of a variable called timeout.
    return bool(_SLIP.search(error)) or (is_internal(call) and not words.search(error))
