"""Is a call in company, in a batch or in flight with others, the same as that call alone?"""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness.adapters.replies import payload_of, read_answer
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, check, verdict
from harness.model.keys import Kind
from harness.model.wire import text_blocks_of
from harness.operations.details import is_true_of
from harness.operations.input import keys_owed, witnessed
from harness.support.files import Json

_LARGE_BYTES = 100_000  # of replies together, past which a batch may leave some out
_SHORT_SECONDS = 1  # a batch may run out of less time than this


@check("batch.rows", "reply.facts")
def each_row_is_the_call_alone(view: View) -> Iterator[Finding]:
    for batch in view.successes_on("batch.rows"):
        wanted, done = _as_the_calls_went_alone(view, batch)
        said = [row.get("done", False) for row in batch.answer.rows]
        yield _is_as_alone("batch.rows", batch, "outcomes", wanted, said)
        if said != wanted:
            continue
        cut = []
        rows = [row for row in batch.answer.rows if row.get("done")]
        for call, row in zip(done, rows, strict=True):
            if call.operation.kind != "read" or _takes_time(call):
                continue
            if "reply" not in row and _is_cut_fairly(view, batch):
                cut.append(call)
            else:
                yield from _has_its_reply(batch, call, row)
        # A call may have typed its keys just as the time ran out.
        if not _is_short_of_time(batch) or all(wanted):
            yield from _keys_arrive(view, "batch.rows", batch, done)
        yield from _summary_is_true(batch, wanted, cut)
        for index, call in enumerate(view.repeated_by(batch)[: len(wanted)]):
            yield from _row_is_about_its_call(batch, index, call)


def _takes_time(call: Call) -> bool:
    """Whether it is a wait or a batch. A batch may decline those, and no two replies are alike."""
    return call.operation.is_batch or "timeout" in call.args


def _is_short_of_time(batch: Call) -> bool:
    return bool(batch.args.get("timeout", _SHORT_SECONDS) < _SHORT_SECONDS)


def _size_of_replies(calls: list[Call]) -> int:
    return sum(len(json.dumps(call.exchanges[0].result)) for call in calls)


def _is_cut_fairly(view: View, batch: Call) -> bool:
    says_so = batch.answer.summary.get("truncated") is True
    return says_so and _size_of_replies(view.repeated_by(batch)) > _LARGE_BYTES


def _has_its_reply(batch: Call, call: Call, row: Json) -> Iterator[Finding]:
    result = call.exchanges[0].result
    yield _is_as_alone("batch.rows", batch, "reply", payload_of(result), row.get("reply"))
    if batch.maps("text"):
        first = text_blocks_of(result)[:1]
        yield _is_as_alone("batch.rows", batch, "reply", "".join(first), row.get("text", ""))


def _summary_is_true(batch: Call, outcomes: list[bool], cut: list[Call]) -> Iterator[Finding]:
    summary = batch.answer.summary
    has_stopped = batch.args["on_error"] == "stop" and False in outcomes
    truth = {
        "succeeded": outcomes.count(True),
        "failed": outcomes.count(False),
        "stopped_at": len(outcomes) - 1 if has_stopped else None,
        "on_error": batch.args["on_error"],
        "truncated": bool(cut),
    }
    for field, wanted in truth.items():
        if batch.maps(field):
            absent = False if field == "truncated" else None
            yield is_true_of(batch, field, wanted, summary.get(field, absent))
    if batch.maps("dropped_bytes"):
        # A reply's text may be counted once, or with each copy and escape that it would have had.
        size = _size_of_replies(cut)
        said = summary.get("dropped_bytes", 0)
        if not isinstance(said, int) or not size // 3 <= said <= size * 3:
            yield is_true_of(batch, "dropped_bytes", size, said)


def _row_is_about_its_call(batch: Call, index: int, call: Call) -> Iterator[Finding]:
    row = batch.answer.rows[index]
    truth: Json = {"index": index}
    if batch.operation.kind == "read":
        truth["tool"] = call.exchanges[0].tool
    if row.get("done") or "pane" in row:
        truth["pane"] = call.pane
    for field, wanted in truth.items():
        if batch.maps(field):
            yield is_true_of(batch, field, wanted, row.get(field))
    if not batch.maps("error"):
        return
    error = str(row.get("error", ""))
    is_right = bool(error) != bool(row.get("done"))
    yield verdict("batch.rows", batch, is_right, "wrong-answer", "error", index=index)
    was_named = call.pane and call.pane in call.answer.error_text
    if error and was_named and not _is_short_of_time(batch):
        is_named = call.pane in error
        yield verdict("batch.rows", batch, is_named, "wrong-answer", "reason", error=error)


def _as_the_calls_went_alone(view: View, batch: Call) -> tuple[list[bool], list[Call]]:
    """Whether each of the batch's rows should be done, and the calls of those that should."""
    outcomes = []
    done = []
    rows = batch.answer.rows
    for index, call in enumerate(view.repeated_by(batch)):
        # A batch of reads must not be a way to write.
        works = call.answer.is_done and call.operation.kind == batch.operation.kind
        may_fail = _takes_time(call) or _is_short_of_time(batch)
        if may_fail and index < len(rows) and not rows[index].get("done"):
            works = False
        outcomes.append(works)
        if works:
            done.append(call)
        elif batch.args["on_error"] == "stop":
            break
    return outcomes, done


@check("calls.together")
def calls_in_flight_stay_apart(view: View) -> Iterator[Finding]:
    for step in view.probes("calls.together"):
        calls = view.repeated_by(step)
        sent = [each for each in step.exchanges if each.label == "together"]
        for call, exchange in zip(calls, sent, strict=True):
            answer = read_answer(view.surface, call.name, [exchange], call.log.values)
            alone = [call.answer.status, call.answer.fields, call.answer.rows]
            now = [answer.status, answer.fields, answer.rows]
            found = _is_as_alone("calls.together", step, "reply", alone, now)
            yield replace(found, subject=call.name)
        done = [call for call in calls if call.answer.is_done]
        yield from _keys_arrive(view, "calls.together", step, done)


def _is_as_alone(clause: str, step: Step, aspect: str, alone: object, now: object) -> Finding:
    return verdict(clause, step, now == alone, "wrong-answer", aspect, expected=alone, actual=now)


def _keys_arrive(view: View, clause: str, step: Step, done: list[Call]) -> Iterator[Finding]:
    """Each pane must get the keys of the calls in `done`, in order, and those of no other."""
    wanted: dict[str, str] = {}
    for call in view.repeated_by(step):
        if call.operation.kind != "input":
            continue
        wanted.setdefault(call.pane, "")
        if call in done:
            wanted[call.pane] += keys_owed(call) or ""
            if call.args.get("enter"):
                wanted[call.pane] += "\r"
    for pane, keys in wanted.items():
        got = witnessed(step, f"keys-{pane}")
        kind: Kind = "altered" if got else "not-done"
        yield verdict(clause, step, got == keys, kind, expected=keys, actual=got)
