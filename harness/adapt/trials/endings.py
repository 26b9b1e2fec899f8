"""Find where a reply says how a run or a wait ended, by comparing two replies that must differ.

A server says it with a flag, such as `timed_out`, or with a word, such as `"status": "timeout"`.
"""

import re
from dataclasses import dataclass
from typing import Any

from harness.adapt.lab import SHELL, Lab, Reply
from harness.adapt.mappings import Proposal
from harness.adapt.paths import JsonPath, Leaves, decoded, leaves, selector
from harness.adapt.trials.common import ask
from harness.adapters.published import PublishedSchema

TIMED_OUT = "timed_?out|timeout|deadline|expired"
_OUTCOME_KEY = re.compile("outcome|status|state|reason|result")


@dataclass(frozen=True)
class EndingFlag:
    """A boolean whose key says that it tells two endings apart."""

    selector: str
    is_negated: bool
    is_right: bool  # it did tell them apart


def leaves_of(reply: Reply) -> Leaves:
    """The values in a reply. A refusal has none."""
    if reply.refusal:
        return {}
    return leaves(reply.payload.value)


def value_at(values: Leaves, path: JsonPath, decoder: str = "") -> Any:
    """The decoded value at the path, or None if there is none."""
    if path not in values:
        return None
    return decoded(values[path].value, decoder)


def find_ending_flag(yes: Reply, no: Reply, key: str, opposite_key: str) -> EndingFlag | None:
    """A flag that should be true in `yes` and not in `no`, or else one for the opposite."""
    in_yes = leaves_of(yes)
    in_no = leaves_of(no)
    for pattern, decoder in ((key, ""), (opposite_key, "not")):
        for path, leaf in (in_no | in_yes).items():
            if not isinstance(leaf.value, bool) or not re.fullmatch(pattern, leaf.key):
                continue
            says_yes = value_at(in_yes, path, decoder) is True
            says_no = value_at(in_no, path, decoder) is not True
            return EndingFlag(selector(path, decoder), decoder == "not", says_yes and says_no)
    return None


def find_outcome(one: Reply, other: Reply) -> JsonPath | None:
    """Where the two replies have different words for how the call ended."""
    in_other = leaves_of(other)
    for path, leaf in leaves_of(one).items():
        if not _OUTCOME_KEY.fullmatch(leaf.key):
            continue
        other_value = value_at(in_other, path)
        if _is_word(leaf.value) and _is_word(other_value) and leaf.value != other_value:
            return path
    return None


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w-]+", value))


def words_at(path: JsonPath, *replies: Reply) -> list[str]:
    """The word at the path, from each of the replies that has one."""
    values = [value_at(leaves_of(reply), path) for reply in replies]
    return [value for value in values if isinstance(value, str)]


def other_outcomes(lab: Lab, proposal: Proposal, path: JsonPath, **arguments: object) -> list[str]:
    """More words for a table, which must hold every word that the server may say at the path.

    They come from the output schema. Failing that, a call with `arguments` is made to wait while
    its pane is removed, and another while tmux is stopped.
    """
    schema = PublishedSchema(lab.output_schema(proposal.tool))
    if listed := schema.place([str(part) for part in path]).words:
        return listed

    def remove_pane() -> None:
        lab.tmux(["kill-pane", "-t", lab.target.pane])

    replies = []
    for disturb in (remove_pane, lab.sandbox.driver.stop_tmux):
        lab.arrange(SHELL)
        replies.append(ask(lab, proposal, disturb, **arguments))
    return words_at(path, *replies)
