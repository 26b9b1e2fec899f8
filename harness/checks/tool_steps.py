"""Did a tool that a scenario calls by name answer, and change tmux, as that scenario says?"""

from collections.abc import Iterator

from harness.adapters.replies import payload_of
from harness.adapters.selectors import find
from harness.evidence.facts import differences_from_twin, has_twin
from harness.evidence.findings import Finding, broken, check, verdict
from harness.evidence.view import Step, View
from harness.model.wire import Exchange, dig, text_of
from harness.support.errors import did_you_mean
from harness.support.text import first_line

CLAUSE = "tool.expected"


@check(CLAUSE)
def a_tool_does_what_its_scenario_says(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if "tool" not in step.spec or not step.exchanges or not step.after:
            continue
        name, exchange, wanted = step.spec["tool"], step.exchanges[0], step.expect.get("outcome")
        if name not in (view.tools or {}):
            summary = f"the server lists no tool {name!r}. {did_you_mean(name, view.tools or {})}"
            yield broken(CLAUSE, step, summary).judging(*step.expect)
        elif exchange.response is None:
            yield Finding(CLAUSE, "blocked", step, f"no reply to {name}").judging(*step.expect)
        elif exchange.refused and wanted not in ("refusal", "either"):
            summary = f"{name} was refused: {first_line(view.steady(_text_of(exchange)))}"
            yield broken(CLAUSE, step, summary).judging(*step.expect)
        elif exchange.succeeded and wanted == "refusal":
            yield broken(CLAUSE, step, f"{name} was not refused").judging(*step.expect)
        elif exchange.refused and wanted == "either":
            yield _effect(view, step)
            summary = f"{name} was refused, which is allowed here"
            yield Finding(CLAUSE, "refused", step, summary).judging(*step.expect)
        else:
            yield from _answer(view, step, exchange)
            yield from _what_tmux_prints(view, step)
            yield _effect(view, step).judging("outcome", "same_as")


def _text_of(exchange: Exchange) -> str:
    return text_of(exchange.result) or str(dig(exchange.response, "error", "message") or "")


def _answer(view: View, step: Step, exchange: Exchange) -> Iterator[Finding]:
    name, expect, text = exchange.tool, step.expect, _text_of(exchange)
    for path, wanted in expect.get("answer", {}).items():
        found = find(path, payload_of(exchange.result), {})
        said = found[0] if len(found) == 1 else found
        # In Python, True == 1.
        is_right = said == wanted and isinstance(said, bool) == isinstance(wanted, bool)
        shown = view.brief(said) if found else "nothing"
        summary = f"{name} answered {shown} at {path}, not {view.brief(wanted)}"
        yield verdict(CLAUSE, step, is_right, summary, wanted, said).judging("answer")
    if "contains" in expect:
        summary = f"the answer of {name} lacks {view.brief(expect['contains'])}"
        is_there = expect["contains"] in text
        yield verdict(CLAUSE, step, is_there, summary, expect["contains"], text).judging("contains")
    if "lacks" in expect:
        summary = f"the answer of {name} holds {view.brief(expect['lacks'])}"
        is_absent = expect["lacks"] not in text
        yield verdict(CLAUSE, step, is_absent, summary, None, text).judging("lacks")


def _what_tmux_prints(view: View, step: Step) -> Iterator[Finding]:
    if "printed" not in step.observed:
        return
    output, wanted = step.observed["printed"], step.expect["prints"].rstrip("\n")
    got = str(view.as_stored(output["stdout"] + output["stderr"])).rstrip("\n")
    summary = f"after {step.spec['tool']}, tmux prints {view.brief(got)}, not {view.brief(wanted)}"
    yield verdict(CLAUSE, step, got == wanted, summary, wanted, got).judging("tmux", "prints")


def _effect(view: View, step: Step) -> Finding:
    name = step.spec["tool"]
    if not has_twin(step):
        return Finding(CLAUSE, "unsupported", step, "a pane runs tmux, so effects are not compared")
    if "twin_refused" in step.log:
        cause = first_line(view.steady(step.log["twin_refused"]))
        return broken(CLAUSE, step, f"{name} succeeded, and tmux refuses `same_as`: {cause}")
    found = [view.steady(str(each)) for each in differences_from_twin(step)]
    summary = f"after {name}, " + "; ".join(found[:3])
    if "same_as" not in step.expect:
        summary += ". If that is its job, give the step `expect.same_as`"
    return verdict(CLAUSE, step, not found, summary, [], found).in_detail(found)
