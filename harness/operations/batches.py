"""Is a call in company, in a batch or in flight with others, the same as that call alone?"""

from collections.abc import Iterator
from dataclasses import replace

from harness.adapters.replies import payload_of, read_answer
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, check, verdict
from harness.model.keys import Kind
from harness.operations.details import is_true_of
from harness.operations.input import keys_owed, witnessed
from harness.support.files import Json


@check("batch.rows", "reply.facts")
def each_row_is_the_call_alone(view: View) -> Iterator[Finding]:
    for batch in view.successes_on("batch.rows"):
        wanted, done = _as_the_calls_went_alone(view, batch)
        said = [row.get("done", False) for row in batch.answer.rows]
        yield _is_as_alone("batch.rows", batch, "outcomes", wanted, said)
        if said != wanted:
            continue
        rows = [row for row in batch.answer.rows if row.get("done")]
        for call, row in zip(done, rows, strict=True):
            if call.operation.kind == "read":
                alone = payload_of(call.exchanges[0].result)
                yield _is_as_alone("batch.rows", batch, "reply", alone, row.get("reply"))
        yield from _keys_arrive(view, "batch.rows", batch, done)
        yield from _summary_is_true(batch, wanted)
        for index, call in enumerate(view.repeated_by(batch)[: len(wanted)]):
            yield from _row_is_about_its_call(batch, index, call)


def _summary_is_true(batch: Call, outcomes: list[bool]) -> Iterator[Finding]:
    has_stopped = batch.args["on_error"] == "stop" and False in outcomes
    truth = {
        "succeeded": outcomes.count(True),
        "failed": outcomes.count(False),
        "stopped_at": len(outcomes) - 1 if has_stopped else None,
        "on_error": batch.args["on_error"],
        "truncated": False,  # every reply was seen to be whole
    }
    for field, wanted in truth.items():
        if batch.maps(field):
            absent = False if field == "truncated" else None
            yield is_true_of(batch, field, wanted, batch.answer.summary.get(field, absent))


def _row_is_about_its_call(batch: Call, index: int, call: Call) -> Iterator[Finding]:
    row = batch.answer.rows[index]
    truth: Json = {"index": index}
    if batch.operation.kind == "read":
        truth["tool"] = call.exchanges[0].tool
    if row.get("done"):
        truth["pane"] = call.pane
    for field, wanted in truth.items():
        if batch.maps(field):
            yield is_true_of(batch, field, wanted, row.get(field))
    if batch.maps("error"):
        is_right = bool(row.get("error")) != bool(row.get("done"))
        yield verdict("batch.rows", batch, is_right, "wrong-answer", "error", index=index)


def _as_the_calls_went_alone(view: View, batch: Call) -> tuple[list[bool], list[Call]]:
    """Whether each of the batch's rows should be done, and the calls of those that should."""
    outcomes = []
    done = []
    for call in view.repeated_by(batch):
        # A batch of reads must not be a way to write.
        works = call.answer.is_done and call.operation.kind == batch.operation.kind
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
