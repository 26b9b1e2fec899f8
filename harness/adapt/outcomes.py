"""Trials of runs and waits, whose verdicts are found by comparing replies that must differ."""

import re
from collections.abc import Iterator
from typing import Any

from harness.adapt.lab import Lab, Reply
from harness.adapt.paths import Found, Leaf, Path, decoded, leaves, payload, selector
from harness.adapt.readings import add_truncated, texts_in
from harness.adapt.trial import Rejected, Tried, accepted, ask, echo_in, with_results
from harness.adapters.published import PublishedSchema
from harness.adapters.requests import placeholders_in
from harness.evidence.lines import contains_lines
from harness.model.wire import dig
from harness.support.files import Json

_STATUS = re.compile("(exit|return)_?(status|code)|rc|exit")
_OUTCOME = re.compile("outcome|status|state|reason|result")
_FOUND = "found|match(ed)?|signall?ed|success|ok"
_LATE = "timed_?out|timeout|deadline|expired"
_FOUND_WORD = re.compile("(?<!not_)(?<!no_)(?<!un)(match|found|present|signall?ed|already)", re.I)
_ENDED_WORD = re.compile("died|dead(?!line)|closed|gone|exited", re.I)
_LATE_WORD = re.compile(_LATE, re.I)
_MARK = "zq(7)+"  # as a pattern, it would not match itself
_LINES = ["zq-71", "zq-72"]
_PATIENCE = 10


def _leaves(reply: Reply | None) -> dict[Path, Leaf]:
    return leaves(payload(reply.result)[1]) if reply and not reply.refusal else {}


def _words(lab: Lab, proposal: Json, path: Path, **waiting: object) -> list[str]:
    """A table must hold every outcome: those of the schema, or else those of disturbed calls."""
    schema = PublishedSchema(dig(lab.server.tools, proposal["tool"], "outputSchema"))
    if listed := schema.place([str(name) for name in path]).words:
        return listed
    replies = []
    for nudge in (
        lambda: lab.tmux(["kill-pane", "-t", lab.target["pane"]]),
        lambda: lab.sandbox.driver.stop_tmux(),
    ):
        lab.arrange("")
        replies.append(ask(lab, proposal, nudge, **waiting))
    return _said(path, *replies)


def _flags(yes: Reply, no: Reply, same: str, opposite: str) -> Iterator[tuple[str, bool]]:
    """Booleans named for a verdict or its opposite: the selector, and whether it was right."""
    told, denied = _leaves(yes), _leaves(no)
    for pattern, decoder in ((same, ""), (opposite, "not")):
        for path, leaf in {**denied, **told}.items():
            if isinstance(leaf.value, bool) and re.fullmatch(pattern, leaf.key):
                said = [
                    decoded(each[path].value, decoder) if path in each else None
                    for each in (told, denied)
                ]
                yield selector(path, decoder), said[0] is True and said[1] is not True


def _outcome(yes: Reply, no: Reply) -> Path | None:
    """Where the two replies have different words for how the call ended."""
    denied = _leaves(no)
    for path, leaf in _leaves(yes).items():
        words = [leaf.value, denied[path].value if path in denied else None]
        are_words = all(isinstance(each, str) and re.fullmatch(r"[\w-]+", each) for each in words)
        if _OUTCOME.fullmatch(leaf.key) and are_words and words[0] != words[1]:
            return path
    return None


def _said(path: Path, *replies: Reply | None) -> list[str]:
    found = (_leaves(reply).get(path) for reply in replies)
    return [leaf.value for leaf in found if leaf and isinstance(leaf.value, str)]


def run(lab: Lab, name: str, proposal: Json) -> Tried:
    def running(command: str, timeout: int = _PATIENCE) -> Reply:
        lab.arrange("")
        return ask(lab, proposal, command=command, timeout=timeout)

    printing = "printf 'zq-%s\\n' 71 72"
    good = accepted(running(printing))
    found, conventions = echo_in(lab, good), {}
    shown = lab.shown()
    texts = [
        each
        for each in texts_in(good)
        if contains_lines(each[1], _LINES) or (each[2] and each[0] != "$")
    ]
    statuses = {path: leaf for path, leaf in _leaves(good).items() if _STATUS.fullmatch(leaf.key)}
    if not any(contains_lines(each[1], _LINES) for each in texts) and not (texts and statuses):
        raise Rejected("does not return the command's output")
    where, got, _ = max(texts, key=lambda each: (contains_lines(each[1], _LINES), each[2]))
    if not contains_lines(got, _LINES):
        found.doubts.insert(0, f"{where} is not the command's output")
    elif not contains_lines(shown, _LINES):
        found.doubts.insert(0, "the pane never showed the output")
    elif got != _LINES and not all(
        line.replace(" ", "") in "".join(shown).replace(" ", "") for line in got
    ):
        raise Rejected("puts words of its own around the output, which an adapter cannot remove")
    conventions["run_output"] = (
        "screen" if got != _LINES and contains_lines(got, _LINES) else "exact"
    )
    found.result["output"] = where
    add_truncated(lab, found, good)
    bad = running(f"{printing}; sh -c 'exit 37'")
    _add_status(found, good, bad)
    tables = dict(proposal.get("tables", {}))
    if "timeout" in placeholders_in(proposal["arguments"]):
        late = running("sleep 30", timeout=1)
        if flag := next(_flags(late, good, _LATE, "completed|finished"), None):
            found.result["timed_out"] = flag[0]
        elif path := _outcome(late, good):
            words = _said(path, good, bad, late)
            words += _words(lab, proposal, path, command="sleep 30", timeout=3)
            lateness = set(_said(path, late)) - set(_said(path, bad))
            tables["late"] = {w: w in lateness or bool(_LATE_WORD.search(w)) for w in words}
            found.result["timed_out"] = selector(path, "late")
    tried = with_results({**proposal, "tables": tables}, good, found)
    tried.conventions = conventions
    return tried


def _add_status(found: Found, good: Reply, bad: Reply) -> None:
    zero, other = _leaves(good), _leaves(bad)
    options = []
    for path, leaf in {**zero, **other}.items():
        decoder = "integer" if isinstance(leaf.value, str) else ""
        said = [
            decoded(each[path].value, decoder) if path in each else None for each in (zero, other)
        ]
        named, right = bool(_STATUS.fullmatch(leaf.key)), said == [0, 37]
        if right or (named and int in map(type, said)):
            options.append((named, right, selector(path, decoder), said))
    if options:
        _, right, found.result["exit_status"], said = max(options, key=lambda each: each[:2])
        if not right and not bad.refusal:
            found.doubts.append(f"for statuses 0 and 37 it reported {said[0]} and {said[1]}")


def run_by_typing(mapped: Json) -> Json | None:
    """For a server with no run tool: type the command, wait for its last words, and capture."""
    if not {"send_keys", "wait_for_text", "capture"} <= mapped.keys():
        return None

    def call(name: str, **templates: Any) -> Json:
        def swapped(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: swapped(each) for key, each in value.items()}
            if isinstance(value, list):
                return [swapped(each) for each in value]
            return templates.get(value, value) if isinstance(value, str) else value

        return {"tool": mapped[name]["tool"], "arguments": swapped(mapped[name]["arguments"])}

    waiting = {"{text}": "{until}", "{text|regex}": "{until|regex}"}
    waiting_for: Json = {"{timeout}": 20, "{timeout|whole}": 20, "{timeout|milliseconds}": 20000}
    capture = mapped["capture"]
    result = {"output" if key == "text" else key: each for key, each in capture["result"].items()}
    calls = [
        call("send_keys", **{"{text}": "{command|newline}"}),
        call("wait_for_text", **waiting, **waiting_for),
        {**capture, "result": result},
    ]
    return {"needs": ["until"], "calls": calls}


def wait(lab: Lab, name: str, proposal: Json) -> Tried:
    lab.arrange()
    channel = f"zq-{lab.target['pid']}"

    def nudge() -> None:
        if name == "wait_for_text":
            lab.feed(f"\n{_MARK}\n", wait=False)
        else:
            lab.tmux(["wait-for", "-S", channel])

    came = accepted(ask(lab, proposal, nudge, text=_MARK, channel=channel, timeout=3))
    never = ask(lab, proposal, text="zq8", channel=f"{channel}-quiet", timeout=1)
    found = echo_in(lab, came) if name == "wait_for_text" else Found()
    tables = dict(proposal.get("tables", {}))
    flags = list(_flags(came, never, _FOUND, _LATE))
    path = _outcome(came, never)
    if flags and not (path and flags[0][0].endswith("| not")):
        found.result["found"], right = flags[0]
        found.doubts += [] if right else [f"{flags[0][0]} does not say whether it came"]
    elif not path and not never.refusal:
        raise Rejected("answers alike, or only in prose, whether or not it comes")
    if path:
        _add_outcomes(lab, name, proposal, path, (came, never), found, tables)
    return with_results({**proposal, "tables": tables}, came, found)


def _add_outcomes(
    lab: Lab,
    name: str,
    proposal: Json,
    path: Path,
    replies: tuple[Reply, Reply],
    found: Found,
    tables: Json,
) -> None:
    came, never = _said(path, *replies)
    words = [came, never]
    if name == "wait_for_text":  # text that is already there may have a word of its own
        words += _said(path, ask(lab, proposal, text=_MARK, timeout=1))
    words += _words(lab, proposal, path, text="zq8", channel="zq-quiet", timeout=3)
    if "found" not in found.result:
        tables["found"] = {
            word: bool(_FOUND_WORD.search(word))
            if _FOUND_WORD.search(came + never)
            else word == came
            for word in words
        }
        found.result["found"] = selector(path, "found")
        found.doubts += [] if tables["found"][came] else [f"it said {came} of what came"]
    if any(map(_ENDED_WORD.search, words)):
        tables["ended"] = {word: bool(_ENDED_WORD.search(word)) for word in words}
        found.result["ended"] = selector(path, "ended")
