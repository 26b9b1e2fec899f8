"""Sort what is wrong by its cause, so that one fault is one row however many cells show it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable

from harness.model.results import (
    DRAFT_REASON,
    Evidence,
    Outcome,
    Result,
    is_generated,
    is_intermittent,
)

# An earlier step costs a reader about as much as this many characters of a request.
_STEP_SIZE = 150
_ESCAPE_SIZE = 20  # and a backslash, which each layer of quoting doubles


def first_finding(result: Result) -> Evidence | None:
    return next(iter(result.get("findings", [])), None)


def summary_of(result: Result) -> str:
    finding = first_finding(result)
    return finding["summary"] if finding else result.get("reason", "")


def explanation_of(result: Result) -> str:
    """The cause that the port's baseline gives. A draft's stand-in explains nothing."""
    reason = result.get("reason", "") if result.get("findings") else ""
    return "" if reason.startswith(DRAFT_REASON) else reason


def split_by_cause(result: Result) -> list[Result]:
    """A copy of the result for each reason that the baseline gives, with only those findings.

    Findings that came back in different ways are kept apart too, as reports say how they did.
    """
    parts: dict[tuple[Outcome, str, bool, bool], Result] = {}
    for finding in result.get("findings", []):
        outcome = "known" if finding.get("known") else result["outcome"]
        reason = finding.get("reason", result.get("reason", ""))
        seen_once = finding.get("intermittent", False)
        shows_alone = finding.get("shows_alone", False)
        key = (outcome, reason, seen_once, shows_alone)
        if key not in parts:
            part = parts[key] = {**result, "outcome": outcome, "findings": []}
            if seen_once or shows_alone:
                part.pop("served_before", None)
            if reason:
                part["reason"] = reason
            if "link" in finding:
                part["link"] = finding["link"]
        parts[key]["findings"].append(finding)
    return list(parts.values()) or [result]


def group_by_cause(results: list[Result]) -> list[list[Result]]:
    """Each group is one fault of one release, with its smallest example first."""
    # One fault has other words in each world and for each value, so there it goes by operation.
    found = (each for each in results if first_finding(each))
    generated = {_operation_of(each) for each in found if is_generated(each)}
    words_for: dict[tuple[str, ...], str] = {}
    groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in results:
        release = (result["port"], result["version"], result["outcome"])
        if reason := explanation_of(result):
            groups[*release, reason].append(result)
            continue
        operation = _operation_of(result)
        # The same words about two operations are one fault too.
        words = re.sub(rf"^{re.escape(operation[-1])}\b", "", summary_of(result))
        if operation[-1] and operation in generated:
            words = words_for.setdefault((*release, *operation), words)
        groups[*release, result["clause"], words].append(result)
    return [_smallest_first(group) for group in groups.values()]


def _operation_of(result: Result) -> tuple[str, str, str]:
    """Its port and clause, and the operation of its first finding."""
    finding = first_finding(result)
    return result["port"], result["clause"], finding.get("operation", "") if finding else ""


def _smallest_first(results: list[Result]) -> list[Result]:
    smallest = min(results, key=_size)
    return [smallest, *(each for each in results if each is not smallest)]


def _size(result: Result) -> tuple[bool, bool, int]:
    """One that came back comes first, and of those, one that shows on a new server."""
    finding = first_finding(result) or Evidence(summary="")
    request = finding.get("request", "")
    size = finding.get("step", 0) * _STEP_SIZE + len(request) + request.count("\\") * _ESCAPE_SIZE
    # In tens, so that the digits of a request's id do not choose another example in each run.
    return is_intermittent(result), "served_before" in result, size // 10


def finding_id(result: Result) -> str:
    """The same in every run and cell where this release has this fault, baselined or not."""
    summary = summary_of(result)
    if "findings" not in result:  # an error may name files, which reports spell otherwise
        summary = " ".join(word for word in summary.split(" ") if "/" not in word)
    return "f-" + digest(result["port"], result["version"], result["clause"], summary)


def marks_of(results: Iterable[Result]) -> list[str]:
    """What a fault is known by in any release of its port: one mark for each way that it shows."""
    marks = set()
    for result in results:
        for finding in result.get("findings", []):
            marks.add(digest(result["clause"], finding["summary"]))
    return sorted(marks)


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
