"""Results that no cell produced, for tests of what is done with them."""

from msgspec import structs

from harness.judge import new_result
from harness.model.keys import Case
from harness.model.recording import CellKey
from harness.model.results import Evidence, StoredCall

CELL = CellKey("fixture", "1", "3.6a", "2025-11-25", "effect/keys")


def generated(world="plain", **values):
    return Case(worlds=(world,), values=tuple(values.items()))


def finding(kind="altered", operation="send_keys", case=None, **fields):
    """`fields` are any others of Evidence."""
    case = case or Case(scenario="effect/keys", call=1)
    made = Evidence("words", kind, case.stored(), operation=operation, tool=operation, step=0)
    return structs.replace(made, **fields)


def played(*findings, clause="keys.arrive", outcome=None, call=None, repeat=1, **key):
    """The results of a cell with one call.

    If the call passes, `call` is a `finding()` with its operation and case. `key` has the fields in
    which the cell differs from CELL, such as `scenario`.
    """
    cell = structs.replace(CELL, **key)
    outcome = outcome or ("fail" if findings else "pass")
    result = new_result(cell, repeat, clause, outcome)

    if call is None and findings:
        call = findings[0]
    elif call is None:
        call = finding(case=Case(scenario=cell.scenario, call=1))
    stored = StoredCall(
        step=call.step,
        operation=call.operation,
        tool=call.tool,
        case=call.case,
        blocked=outcome == "blocked",
        unsupported=[clause] if outcome == "unsupported" else [],
    )
    answers = new_result(cell, repeat, "server.answers", "pass")
    return [
        structs.replace(result, findings=list(findings)),
        structs.replace(answers, calls=[stored]),
    ]
