"""Does a search find each line that matches, once, and no other?"""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.evidence.findings import Finding, check, verdict
from harness.evidence.lines import lines_of
from harness.evidence.view import Call, View
from harness.model.tmux import rows_with
from harness.operations.captures import drawn_rows


@check("search.exact")
def a_search_finds_what_the_panes_show(view: View) -> Iterator[Finding]:
    for call in view.successes_on("search.exact"):
        if not call.after:
            continue
        said: dict[str, list[str]] = defaultdict(list)
        for row in call.answer.rows:
            said[str(row.get("pane"))] += lines_of(row.get("text", ""))
        real = _matching_lines(call)
        too_few = any(len(said.get(pane, [])) < len(lines) for pane, lines in real.items())
        fault = "misses a line that matches" if too_few else "returns other lines than match"
        summary = f"{call.name} for {view.brief(call.args['text'])} {fault}"
        yield verdict("search.exact", call, said == real, summary, real, dict(said))


def _matching_lines(call: Call) -> dict[str, list[str]]:
    assert call.after
    text = call.args["text"]
    # A port may choose for itself whether case counts, unless it is told.
    flags = re.NOFLAG if call.args.get("match_case") else re.IGNORECASE
    pattern = re.compile(text if call.args.get("regex") else re.escape(text), flags)
    matching = {}
    for row in rows_with(call.after, *call.target) if call.target else call.after["rows"]:
        screen = call.after["screens"][row["pane"]]
        shown = drawn_rows(screen) if call.args.get("history") else screen["visible"]
        if lines := [line for line in shown if pattern.search(line)]:
            matching[row["pane"]] = lines
    return matching
