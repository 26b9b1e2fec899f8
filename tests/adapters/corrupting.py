"""Make one mapped field of a docs transcript wrong, and see whether any check notices."""

import copy
import json
import re
from pathlib import Path

import jsonpath

from harness.adapters.requests import PLACEHOLDER
from harness.adapters.selectors import split
from harness.evidence.view import View
from harness.judge import judge
from harness.transcripts.site import recording_of

PATH = Path("transcript.json")


def failed_clauses(transcript):
    results = judge(recording_of(transcript, PATH))
    failed = {result.clause for result in results if result.outcome == "fail"}
    # Only the structured half of a reply is spoilt here, which this clause would always notice.
    return failed - {"reply.text-agrees"}


def corruptions(transcript):
    """(operation, field, the transcript with it wrong), for each mapped value that it holds."""
    view = View(recording_of(transcript, PATH))
    sent = [exchange for exchange in view.exchanges if exchange.tool]
    for call in view.calls():
        for mapped, exchange in zip(call.mapping.calls, call.exchanges, strict=True):
            index = sent.index(exchange)
            for field, selector in mapped.result.items():
                path, decoder = split(selector)
                for place in _places(mapped, path, exchange.result, call.log.values):
                    changed = copy.deepcopy(transcript)
                    holder = changed["steps"][index]["structuredContent"]
                    for key in place[:-1]:
                        holder = holder[key]
                    table = call.mapping.tables.get(decoder)
                    holder[place[-1]] = _wrong(holder[place[-1]], decoder, table)
                    yield call.name, field, changed


def _places(mapped, path, result, values):
    roots = mapped.rows or mapped.within or "$"
    roots = PLACEHOLDER.sub(lambda found: json.dumps(values[found[1]]), roots)
    for root in jsonpath.finditer(roots, result["structuredContent"]):
        for found in jsonpath.finditer(path, root.obj):
            yield (*root.parts, *found.parts)


def _wrong(value, decoder, table):
    """Another value of the same form, so that only a comparison can tell."""
    if table:
        return next(key for key, meaning in table.items() if meaning != table[value])
    if value is None or isinstance(value, bool):  # a flag may be null
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, list):
        return ["something else\n" if decoder == "concat" else "something else"]
    if decoder == "flag":
        return "10"[int(value)]
    if re.fullmatch(r"[%@$]?\d+(x\d+)?", value):
        return re.sub(r"\d+", lambda number: str(int(number[0]) + 7), value)
    return "something else"
