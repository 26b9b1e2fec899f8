"""The docs site's two files for a port: mcp-transcripts/ and mcp-protocol/."""

from pathlib import Path

from harness.contract.files import home_fixtures
from harness.evidence.view import Call, Step, View
from harness.model.scenario import OperationStep
from harness.model.state import State
from harness.model.wire import Exchange
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json
from harness.transcripts.record.javascript import locale_key, sort_keys, stringify
from harness.transcripts.record.snapshot import FAMILIES
from harness.transcripts.record.stored import SITE_WRITER, schemas_of
from harness.transcripts.record.take import Example, Recorder, Take
from harness.transcripts.record.vetting import Refused, arguments_of, unlisted
from harness.transcripts.site import recording_of

_LOOKUP_CAPTION = "A listing gives what the next call has to name."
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
        **{key: key for key in ("command", "left", "top", "width", "height", "active")},
    },
}


def files_of(take: Take, recorder: Recorder, folder: Path) -> dict[str, str]:
    """Their text, by path within `folder`, the site's data folder."""
    subject = recorder.subject
    revision = (subject.commit or subject.version) + "-dirty" * subject.dirty
    source: Json = {"repo": subject.repository, "revision": revision}
    protocol = sort_keys({k: v for k, v in take.protocol.items() if k != "instructions"})
    for family in FAMILIES:
        protocol[family].sort(key=lambda each: locale_key(str(each.get("name"))))
    env = recorder.surface.launch.env
    selection = recorder.rules.selection or {k: v for k, v in env.items() if k.endswith("TOOLSETS")}
    example = _fullest_example(take, recorder)
    transcript = {
        "generated": SITE_WRITER,
        **source,
        "sandbox": _sandbox(take, example, recorder),
        "serverInfo": take.protocol.get("serverInfo"),
        **_story(example, protocol, _prompt(example, folder, subject.port)),
    }
    snapshot = {"generated": SITE_WRITER, **source, "selection": selection}
    snapshot["protocol"] = protocol
    return {
        f"mcp-protocol/{subject.port}.json": stringify(snapshot) + "\n",
        f"mcp-transcripts/{subject.port}.json": stringify(transcript) + "\n",
    }


def _fullest_example(take: Take, recorder: Recorder) -> Example:
    """The site shows one, and has no way to show a step that the harness did for the port."""
    for example in sorted(take.examples, key=lambda each: -len(each.scenario.data.steps)):
        gaps = [step for step in example.recording.steps if step.status != "done"]
        if not gaps:
            return example
        recorder.progress(f"{example.scenario.id} is not exported: {gaps[0].reason}.")
    raise Refused("The port can play no example by itself.", "Map more of its operations.")


def _sandbox(take: Take, example: Example, recorder: Recorder) -> Json:
    rewritten: Json = {"projectDirectory": example.recording.places["project"]}
    for entry in example.rewrites:
        if "refused_as" in entry:
            rewritten["generation"] = entry["stand_in"]
            rewritten["generationListedBy"] = entry["listed_by"]
            rewritten["generationRefusedAs"] = entry["refused_as"]
    rewritten["standIns"] = list(
        {
            each["rule"]: each["says"] for each in (*take.protocol_rewrites, *example.rewrites)
        }.values()
    )
    steps = [step for each in take.examples for step in each.scenario.data.steps]
    calls = [step for step in steps if isinstance(step, OperationStep)]
    project = [name.partition("/")[2] for name in home_fixtures() if name.startswith("project/")]
    return {
        "tmux": f"tmux {recorder.subject.tmux}",
        "pytest": f"pytest {recorder.environment.tools.pytest_version}",
        "project": project[::-1],  # the site lists the test first
        "expected": [step.args["until"] for step in calls if "until" in step.args],
        "rewritten": rewritten,
    }


def _prompt(example: Example, folder: Path, port: str) -> str:
    """The site words its own prompts, so its transcripts of this example come before ours."""
    paths = sorted(
        folder.glob("mcp-transcripts/*.json"), key=lambda path: (path.stem != port, path)
    )
    for path in paths:
        try:
            data = read_json(path)
            theirs = recording_of(data, path)
        except InvalidFile:
            continue
        if theirs.cell.scenario == example.scenario.id and "prompt" in data:
            return str(data["prompt"])
    return example.scenario.data.settings.prompt or example.scenario.data.settings.title


def _reply(example: Example) -> str:
    """The agent's closing words. A take is refused unless each step showed what it expects."""
    sentences = []
    for step in example.scenario.data.steps:
        if not isinstance(step, OperationStep):
            continue
        operation, args = step.op, step.args
        if operation == "run":
            sentences.append(f'{args["command"]} printed "{args["until"]}".')
        elif operation == "capture" and step.expect.output:
            sentences.append(f'The pane ends with "{step.expect.output[-1]}".')
        elif operation == "kill_session":
            sentences.append("The session is gone.")
    return " ".join(sentences)


def _story(example: Example, protocol: Json, prompt: str) -> Json:
    calls = _needed_calls(example)
    tools = {tool.get("name"): tool for tool in protocol["tools"]}
    return {
        "contracts": {call.tool: schemas_of(tools[call.tool]) for _, call in calls},
        "prompt": prompt,
        "reply": _reply(example),
        "tmuxBefore": _state(calls[0][0].before),
        "steps": [_step(step, call) for step, call in calls],
    }


def _needed_calls(example: Example) -> list[tuple[Call, Exchange]]:
    """Without the listings that the harness added only to read a reply: no request needs them."""
    calls = [(step, each) for step in View(example.recording).calls() for each in step.exchanges]
    for lookup in [step for step, _ in reversed(calls) if step.log.lookup]:
        others = [(step, call) for step, call in calls if step is not lookup]
        if not unlisted([call for _, call in others], example.generations):
            calls = others
    return calls


def _step(step: Step, call: Exchange) -> Json:
    return {
        "tool": call.tool,
        "arguments": arguments_of(call),
        "isError": call.refused,
        "content": call.result.get("content", []),
        **{key: call.result[key] for key in call.result.keys() & {"structuredContent"}},
        "tmux": _state(step.after),
        "caption": step.spec.caption or _LOOKUP_CAPTION,
    }


def _state(state: State | None) -> Json:
    lists: Json = {name: [] for name in _STATE_FIELDS}
    for row in state.rows if state else []:
        for name, fields in _STATE_FIELDS.items():
            if (entry := {ours: row.fact(key) for ours, key in fields.items()}) not in lists[name]:
                lists[name].append(entry)
    return lists
