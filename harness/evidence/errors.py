"""What a refusal says went wrong. MCP gives a tool's errors no codes, so its words are read."""

import json
import re

from harness.evidence.view import Call
from harness.model.wire import dig

_INTERNAL_ERROR = -32603  # JSON-RPC's code
_INTERNAL = re.compile(r"internal[ _]error|unexpected error|traceback", re.I)
_TIMEOUT = re.compile(r"time[ds]?[ _-]?out|deadline|expired|time is up|within|elapsed", re.I)
_END = re.compile(
    r"gone|dead|died|closed|ended|exited|killed|removed|lost|no longer|no server|no such"
    r"|not[ _]?(found|exist|running)|can.?t find|cannot find|could not find|unavailable",
    re.I,
)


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
    if call.answer.status != "refusal" or not is_internal(call):
        return False
    return not words.search(call.answer.error_text)
