"""A client reads either a result's text or its structuredContent. Both must get the same facts."""

from collections.abc import Iterator
from typing import Any

from harness.evidence.view import View
from harness.findings.finding import Finding, check, verdict
from harness.model.wire import dig, parse, strings_in, text_blocks_of


@check("reply.text-agrees")
def text_agrees_with_structured_content(view: View) -> Iterator[Finding]:
    for exchange in view.exchanges:
        structured = dig(exchange.result, "structuredContent")
        if not exchange.tool or structured is None:
            continue
        for text in text_blocks_of(exchange.result):
            value = parse(text).value
            # A pane's own text may happen to be JSON.
            if not isinstance(value, dict | list) or text in strings_in(structured):
                continue
            agrees = _without_nulls(value) in _spellings(_without_nulls(structured))
            yield verdict(
                "reply.text-agrees",
                exchange,
                agrees,
                "wrong-answer",
                expected=structured,
                actual=value,
            )


def _spellings(structured: Any) -> list[Any]:
    """Each value that a text block may hold, for that structured content."""
    # SDKs wrap a list as {"result": [...]}, and give it bare in text, or an item to a block.
    spellings = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        (inner,) = structured.values()
        spellings.append(inner)
        if isinstance(inner, list):
            spellings += inner
    return spellings


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    return value
