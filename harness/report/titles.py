"""A finding's title, for a person.

A summary is written for baselines: it must be the same on every run, so it has stand-ins such as
`<n>` and `%N`, and it names our operation. A title has the real values and the port's own tool.
"""

import json
import re
from collections.abc import Iterator

from harness.model.results import Evidence, Result
from harness.model.wire import dig, parse, strings_in, text_of
from harness.report.causes import first_finding, summary_of
from harness.report.quoting import one_line
from harness.report.values import true_length

_LONGEST = 200
_LONGEST_QUOTE = 24
_QUOTED = re.compile(r'("(?:[^"\\]|\\.)*")')
_FOLD = re.compile(r"\.\.\.\[(?:\d+|<n>) more\]\.\.\.")
_TOOL = re.compile(r'"name": ?"([\w.-]{1,64})"')
# Each stand-in of `View.steady`, and what it may have stood for.
_STAND_INS = {
    "<n>": r"[\d.]+",
    "<hex>": "[0-9a-f]+",
    "zqNk": r"zq\d+k",
    "ZQNK": r"ZQ\d+K",
    "%N": r"%\d+",
    "@N": r"@\d+",
    "$N": r"\$\d+",
}
_STAND_IN = re.compile("(" + "|".join(map(re.escape, _STAND_INS)) + r")(?![A-Z])")
_IN_WORDS = [
    (r"\bof (pane|window|session) [%@$]N", r"of the \1"),
    (r"\b(pane|window|session) [%@$]N", r"a \1"),
    (r"\bthe buffer number N\b", "a buffer"),
    (r"%N\b", "a pane"),
    (r"@N\b", "a window"),
    (r"\$N\b", "a session"),
]


def title_of(result: Result) -> str:
    finding = first_finding(result)
    title = _reworded(finding) if finding else summary_of(result).partition("\nNext:")[0]
    title = one_line(title.strip().partition("\n")[0])
    if len(title) > _LONGEST:
        title = title[:_LONGEST] + "…"
    # A name keeps its case, and a tool's may be a plain word.
    first = title.partition(" ")[0].rstrip(",:")
    is_name = not first.isalpha() or not first.islower() or first in ("tmux", tool_of(finding))
    return title if is_name else title[0].upper() + title[1:]


def tool_of(finding: Evidence | None) -> str:
    """The tool that the finding's request calls. The request may be folded, so it is not parsed."""
    request = finding.get("request", "") if finding else ""
    found = _TOOL.search(request) if '"tools/call"' in request else None
    return found[1] if found else ""


def _reworded(finding: Evidence) -> str:
    summary, operation, tool = finding["summary"], finding.get("operation"), tool_of(finding)
    if found := re.match(r"(\w+) reported success for \{", summary):
        return f"{tool or found[1]} reported success for a call that it should have refused"
    if (found := re.match(r"(\w+) was refused: ", summary)) and (said := _refusal(finding)):
        return f"{tool or found[1]} refused a valid call: {said}"
    texts = list(_texts_in(finding))
    parts = []
    for index, part in enumerate(_QUOTED.split(summary)):
        if index % 2:
            parts.append(_real_quote(part, texts))
            continue
        if operation and tool:
            part = re.sub(rf"(?<!the )(?<!a )\b{re.escape(operation)}\b", tool, part)
        for pattern, words in _IN_WORDS:
            part = re.sub(pattern, words, part)
        parts.append(" ".join(_real(word, texts) for word in _FOLD.sub("…", part).split(" ")))
    return re.sub(r"<(project|home|tmp)>", r"…/\1", "".join(parts))


def _refusal(finding: Evidence) -> str:
    """The server's own words, without the JSON that some wrap them in."""
    reply = parse(finding.get("reply", "")).value
    said = dig(reply, "error", "message") or text_of(dig(reply, "result"))
    said = dig(parse(str(said)).value, "message") or said
    return str(said)


def _texts_in(finding: Evidence) -> Iterator[str]:
    yield from strings_in([finding.get("expected"), finding.get("actual"), finding.get("plain")])
    for line in (finding.get("request", ""), finding.get("reply", "")):
        yield from strings_in(parse(line).value or line)


def _real_quote(quoted: str, texts: list[str]) -> str:
    head, *rest = _FOLD.split(quoted[1:-1])
    start = _real(head, [json.dumps(text, ensure_ascii=False) for text in texts])
    if not rest:
        return f'"{start}"'
    start = start[:_LONGEST_QUOTE].rstrip("\\…")
    whole = next((text for text in texts if start and text.startswith(start)), None)
    return f'"{start}…"' + (f" ({true_length(whole):,} characters)" if whole else "")


def _real(words: str, texts: list[str]) -> str:
    """`words` as one of the texts has them. Failing that, with a gap for each stand-in."""
    parts = _STAND_IN.split(words)
    if len(parts) == 1:
        return words
    pattern = "".join(_STAND_INS[p] if n % 2 else re.escape(p) for n, p in enumerate(parts))
    # A stand-in with nothing around it would match any number at all.
    is_bare = not any(parts[::2])
    search = re.compile(f'(?<="){pattern}' if is_bare else pattern).search
    for text in texts:
        if found := search(text):
            return found[0][: len(words) + 2 * _LONGEST_QUOTE]
    return _STAND_IN.sub("…", words)
