"""The trial of the waits: one wait for what then comes, and one for what never does."""

import re

from harness.adapt.lab import Lab
from harness.adapt.mappings import Proposal
from harness.adapt.paths import FoundFields, selector
from harness.adapt.trials.common import (
    Rejected,
    TriedMapping,
    accepted,
    ask,
    target_pane_in,
    with_results,
)
from harness.adapt.trials.endings import (
    TIMED_OUT,
    find_ending_flag,
    find_outcome,
    other_outcomes,
    words_at,
)

_FOUND_KEY = "found|match(ed)?|signall?ed|success|ok"
_FOUND_WORD = re.compile("(?<!not_)(?<!no_)(?<!un)(match|found|present|signall?ed|already)", re.I)
_ENDED_WORD = re.compile("died|dead(?!line)|closed|gone|exited", re.I)
_AWAITED = "zq(7)+"  # taken as a pattern, it would not match itself
_NEVER_SHOWN = "zq8"


def wait(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that waits for text, or for a channel."""
    is_for_text = name == "wait_for_text"
    lab.arrange()
    channel = f"zq-{lab.target.pid}"

    def make_it_come() -> None:
        if is_for_text:
            lab.feed(f"\n{_AWAITED}\n", wait=False)
        else:
            lab.tmux(["wait-for", "-S", channel])

    came = accepted(ask(lab, proposal, make_it_come, text=_AWAITED, channel=channel, timeout=3))
    never_came = ask(lab, proposal, text=_NEVER_SHOWN, channel=f"{channel}-quiet", timeout=1)
    found = target_pane_in(lab, came) if is_for_text else FoundFields()

    flag = find_ending_flag(came, never_came, _FOUND_KEY, TIMED_OUT)
    path = find_outcome(came, never_came)
    if flag and flag.is_negated and path:
        flag = None  # a word says more: a wait whose pane died has not timed out either
    if not flag and not path and not never_came.refusal:
        raise Rejected("answers alike, or only in prose, whether or not it comes")
    if flag:
        found.selectors["found"] = flag.selector
        if not flag.is_right:
            found.doubts.append(f"{flag.selector} does not say whether it came")
    if not path:
        return with_results(proposal, came, found)

    word_if_came, word_if_not = words_at(path, came, never_came)
    words = [word_if_came, word_if_not]
    if is_for_text:  # text that is already there may have a word of its own
        words += words_at(path, ask(lab, proposal, text=_AWAITED, timeout=1))
    words += other_outcomes(lab, proposal, path, text=_NEVER_SHOWN, channel="zq-quiet", timeout=3)

    tables = {}
    if not flag:
        means_found = _which_mean_found(words, word_if_came, word_if_not)
        tables["found"] = means_found
        found.selectors["found"] = selector(path, "found")
        if not means_found[word_if_came]:
            found.doubts.append(f"it said {word_if_came} of what came")
    means_ended = {word: bool(_ENDED_WORD.search(word)) for word in words}
    if any(means_ended.values()):
        tables["ended"] = means_ended
        found.selectors["ended"] = selector(path, "ended")
    return with_results(proposal, came, found, tables)


def _which_mean_found(words: list[str], word_if_came: str, word_if_not: str) -> dict[str, bool]:
    # Words that we understand are taken as they are meant, so that a wrong answer stays wrong.
    if _FOUND_WORD.search(word_if_came + word_if_not):
        return {word: bool(_FOUND_WORD.search(word)) for word in words}
    return {word: word == word_if_came for word in words}
