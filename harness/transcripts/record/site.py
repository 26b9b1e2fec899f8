"""The docs site's two files for a port: mcp-transcripts/ and mcp-protocol/.

Their keys, and the order of those, are the site's.
"""

from pathlib import Path
from typing import NamedTuple

from harness.contract.files import home_fixtures
from harness.evidence.view import Call, View
from harness.model.scenario import OperationStep
from harness.model.state import State
from harness.model.wire import Exchange
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json
from harness.transcripts.record.javascript import locale_key, sort_keys, stringify
from harness.transcripts.record.snapshot import LISTINGS
from harness.transcripts.record.stored import SITE_WRITER, schemas_of
from harness.transcripts.record.take import Example, Recorder, Take
from harness.transcripts.record.vetting import UnfitRecording, arguments_of, unlisted_targets
from harness.transcripts.site import recording_of

_LOOKUP_CAPTION = "A listing gives what the next call has to name."
# The site's three lists of tmux's state. For each key of an entry, the fact of a row that it holds.
_STATE_FIELDS = {
    "sessions": {"id": "session", "name": "session_name"},
    "windows": {
        "session": "session",
        "id": "window",
        "index": "window_index",
        "name": "window_name",
        "active": "window_active",
        "layout": "layout",
    },
    "panes": {
        "window": "window",
        "id": "pane",
        "command": "command",
        "left": "left",
        "top": "top",
        "width": "width",
        "height": "height",
        "active": "active",
    },
}


class _ShownCall(NamedTuple):
    """One tools/call, which is one step of the site's transcript."""

    call: Call  # the operation that it is a part of
    exchange: Exchange


def files_of(take: Take, recorder: Recorder, folder: Path) -> dict[str, str]:
    """The text of each file, by its path within `folder`, the site's data folder."""
    subject = recorder.subject
    revision = subject.commit or subject.version
    if subject.dirty:
        revision += "-dirty"
    head = {"generated": SITE_WRITER, "repo": subject.repository, "revision": revision}
    protocol = _sorted_protocol(take.protocol)
    snapshot = {**head, "selection": _selection(recorder), "protocol": protocol}

    example = _fullest_example(take, recorder)
    shown = _needed_calls(example)
    transcript = {
        **head,
        "sandbox": _sandbox(take, example, recorder),
        "serverInfo": take.protocol.get("serverInfo"),
        "contracts": _schemas_of_tools(shown, protocol),
        "prompt": _prompt(example, folder, subject.port),
        "reply": _reply(example),
        "tmuxBefore": _state(shown[0].call.before),
        "steps": [_step(each) for each in shown],
    }
    return {
        f"mcp-protocol/{subject.port}.json": stringify(snapshot) + "\n",
        f"mcp-transcripts/{subject.port}.json": stringify(transcript) + "\n",
    }


def _sorted_protocol(ours: Json) -> Json:
    """The snapshot as the site keeps it: sorted in its way, and without the instructions."""
    protocol: Json = sort_keys(ours)
    protocol.pop("instructions", None)
    for listing in LISTINGS:
        protocol[listing.key].sort(key=lambda each: locale_key(str(each.get("name"))))
    return protocol


def _selection(recorder: Recorder) -> Json:
    """The settings that chose which tools the server offers."""
    if recorder.rules.selection:
        return recorder.rules.selection
    env = recorder.surface.launch.env
    return {name: value for name, value in env.items() if name.endswith("TOOLSETS")}


def _fullest_example(take: Take, recorder: Recorder) -> Example:
    """The longest example that the port played by itself.

    The site shows only one, and has no way to show a step that the harness did for the port.
    """
    for example in sorted(take.examples, key=lambda each: -len(each.scenario.data.steps)):
        gaps = [step for step in example.recording.steps if step.status != "done"]
        if not gaps:
            return example
        recorder.progress(f"{example.scenario.id} is not exported: {gaps[0].reason}.")
    raise UnfitRecording("The port can play no example by itself.", "Map more of its operations.")


def _sandbox(take: Take, example: Example, recorder: Recorder) -> Json:
    expected = []
    for each in take.examples:
        expected += [step.args["until"] for step in _operations(each) if "until" in step.args]
    project = [name.partition("/")[2] for name in home_fixtures() if name.startswith("project/")]
    return {
        "tmux": f"tmux {recorder.subject.tmux}",
        "pytest": f"pytest {recorder.environment.tools.pytest_version}",
        "project": project[::-1],  # the site lists the test first
        "expected": expected,
        "rewritten": _rewritten(take, example),
    }


def _operations(example: Example) -> list[OperationStep]:
    return [step for step in example.scenario.data.steps if isinstance(step, OperationStep)]


def _rewritten(take: Take, example: Example) -> Json:
    """What the site tells its reader of the stand-ins."""
    rewritten: Json = {"projectDirectory": example.recording.places["project"]}
    for disclosure in example.rewrites:
        if "refused_as" in disclosure:
            rewritten["generation"] = disclosure["stand_in"]
            rewritten["generationListedBy"] = disclosure["listed_by"]
            rewritten["generationRefusedAs"] = disclosure["refused_as"]
    # A rule may have applied in both files. The example's sentence is then the fuller one.
    disclosures = [*take.protocol_rewrites, *example.rewrites]
    sentence_by_rule = {each["rule"]: each["says"] for each in disclosures}
    rewritten["standIns"] = list(sentence_by_rule.values())
    return rewritten


def _prompt(example: Example, folder: Path, port: str) -> str:
    """The prompt that the site already has for this example, or else the scenario's."""
    paths = sorted(folder.glob("mcp-transcripts/*.json"))
    paths.sort(key=lambda path: path.stem != port)  # the port's own comes first
    for path in paths:
        try:
            data = read_json(path)
            theirs = recording_of(data, path)
        except InvalidFile:
            continue
        if theirs.cell.scenario == example.scenario.id and "prompt" in data:
            return str(data["prompt"])
    settings = example.scenario.data.settings
    return settings.prompt or settings.title


def _reply(example: Example) -> str:
    """The agent's closing words.

    They can be taken from the scenario, because a take is kept only if each step showed what the
    scenario expects.
    """
    sentences = []
    for step in _operations(example):
        if step.op == "run":
            sentences.append(f'{step.args["command"]} printed "{step.args["until"]}".')
        elif step.op == "capture" and step.expect.output:
            sentences.append(f'The pane ends with "{step.expect.output[-1]}".')
        elif step.op == "kill_session":
            sentences.append("The session is gone.")
    return " ".join(sentences)


def _needed_calls(example: Example) -> list[_ShownCall]:
    """The example's tool calls, without the listings that no later request needs."""
    shown = []
    lookups = []
    for call in View(example.recording).calls():
        shown += [_ShownCall(call, exchange) for exchange in call.exchanges]
        if call.log.lookup:
            lookups.append(call)
    # From the last, so that of two listings that would each do, the first is kept.
    for lookup in reversed(lookups):
        others = [each for each in shown if each.call is not lookup]
        if not unlisted_targets([each.exchange for each in others], example.generations):
            shown = others
    return shown


def _schemas_of_tools(shown: list[_ShownCall], protocol: Json) -> Json:
    tools = {tool.get("name"): tool for tool in protocol["tools"]}
    return {each.exchange.tool: schemas_of(tools[each.exchange.tool]) for each in shown}


def _step(shown: _ShownCall) -> Json:
    call, exchange = shown
    step = {
        "tool": exchange.tool,
        "arguments": arguments_of(exchange),
        "isError": exchange.refused,
        "content": exchange.result.get("content", []),
    }
    if "structuredContent" in exchange.result:
        step["structuredContent"] = exchange.result["structuredContent"]
    return {**step, "tmux": _state(call.after), "caption": call.spec.caption or _LOOKUP_CAPTION}


def _state(state: State | None) -> Json:
    rows = state.rows if state else []
    lists = {}
    for name, facts in _STATE_FIELDS.items():
        entries = []
        for row in rows:
            entry = {key: row.fact(fact) for key, fact in facts.items()}
            if entry not in entries:  # each pane's row repeats its window and session
                entries.append(entry)
        lists[name] = entries
    return lists
