"""Results that no cell produced, for tests of what is done with them."""

from harness.judge import new_result
from harness.model.keys import Case

CELL = {"port": "fixture", "version": "1", "tmux": "3.6a", "protocol": "2025-11-25"}


def generated(world="plain", **values):
    return Case(worlds=(world,), values=tuple(values.items()))


def finding(kind="altered", operation="send_keys", case=None, **more):
    case = case or Case(scenario="effect/keys", call=1)
    made = {"summary": "words", "kind": kind, "operation": operation, "tool": operation}
    return {**made, "case": case.stored(), "step": 0, **more}


def played(*findings, scenario="effect/keys", clause="keys.arrive", outcome=None, call=None, **key):
    """The results of a cell with one call. `call` has its operation and case, if it passes."""
    repeat = key.pop("repeat", 1)
    cell = {**CELL, "scenario": scenario, **key}
    outcome = outcome or ("fail" if findings else "pass")
    result = new_result(cell, repeat, clause, outcome)
    if findings:
        result["findings"] = [dict(each) for each in findings]
    call = call or (findings[0] if findings else finding(case=Case(scenario=scenario, call=1)))
    stored = {name: call[name] for name in ("step", "operation", "tool", "case")}
    if outcome == "blocked":
        stored["blocked"] = True
    if outcome == "unsupported":
        stored["unsupported"] = [clause]
    answers = new_result(cell, repeat, "server.answers", "pass")
    answers["calls"] = [stored]
    return [result, answers]
