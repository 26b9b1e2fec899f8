"""Is a call in company, in a batch or in flight with others, the same as that call alone?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness.adapters.replies import payload_of, read_answer
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, check, verdict
from harness.model.keys import Kind
from harness.operations.input import witnessed


@check("batch.rows")
def each_row_is_the_call_alone(view: View) -> Iterator[Finding]:
    for batch in view.successes_on("batch.rows"):
        done: list[Call] = []
        wanted = []
        for call in view.repeated_by(batch):
            # A batch of reads must not be a way to write.
            works = call.answer.is_done and call.operation.kind == batch.operation.kind
            wanted.append(works)
            if works:
                done.append(call)
            elif batch.args["on_error"] == "stop":
                break
        said = [row.get("done", False) for row in batch.answer.rows]
        yield _is_as_alone("batch.rows", batch, "outcomes", wanted, said)
        if said != wanted:
            continue
        rows = [row for row in batch.answer.rows if row.get("done")]
        for call, row in zip(done, rows, strict=True):
            if call.operation.kind == "read":
                alone, reply = payload_of(call.exchanges[0].result), row.get("reply")
                yield _is_as_alone("batch.rows", batch, "reply", alone, reply)
        yield from _keys_arrive(view, "batch.rows", batch, done)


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
    wanted: dict[str, str] = defaultdict(str)
    for call in view.repeated_by(step):
        if call.operation.kind == "input":
            keys = call.args.get("text", "") if call.expect.keys is None else call.expect.keys
            wanted[call.args["pane"]] += keys if call in done else ""
    for pane, keys in wanted.items():
        got = witnessed(step, f"keys-{pane}")
        kind: Kind = "altered" if got else "not-done"
        yield verdict(clause, step, got == keys, kind, expected=keys, actual=got)
