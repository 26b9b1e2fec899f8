"""An agent that speaks ACP on stdio and follows a script: `scripted_agent.py SCRIPT.json`.

Each turn is one of {"write": text}, {"say": text}, {"hang": true}, {"crash": true} and
{"ask": [[method, params]]}, perhaps with a "stop" reason, and the last one repeats. "hello" in the
script changes its greeting, and "file" what it edits. All that it is asked goes to SCRIPT.log, a
JSON object on each line. It does without the SDK, which is slow to import.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
FILE = Path(SCRIPT.get("file", "port.toml"))
LOG = Path(sys.argv[1]).with_suffix(".log")


def note(event, **details):
    with LOG.open("a") as log:
        log.write(json.dumps({"event": event, **details}) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method, **params):
    send(id="ours", method=method, params=params)
    return json.loads(sys.stdin.readline())


def say(session, text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": session, "update": update})


def may(session, kind, path):
    call = {"toolCallId": "1", "kind": kind, "locations": [{"path": str(path)}]}
    kinds = ("allow_always", "allow_once", "reject_once")
    options = [{"optionId": each, "name": each, "kind": each} for each in kinds]
    answer = ask("session/request_permission", sessionId=session, toolCall=call, options=options)
    return answer["result"]["outcome"]["optionId"]


def write(session, text):
    path, elsewhere = FILE.resolve(), LOG.with_name("elsewhere.toml")
    asks = (("edit", path), ("edit", elsewhere), ("execute", path))
    note("permissions", answers=[may(session, *each) for each in asks])
    for each in (path, elsewhere):
        if "error" in ask("fs/write_text_file", sessionId=session, path=str(each), content=text):
            note("refused", path=each.name)


def take_turn(session, text):
    asked = LOG.read_text().count('{"event": "prompt"')
    turn = SCRIPT["turns"][min(asked, len(SCRIPT["turns"]) - 1)]
    note("prompt", text=text)
    if "crash" in turn:
        sys.exit("no credit left")
    if "hang" in turn:
        subprocess.run(["sleep", "86401"], start_new_session=True)
    if "say" in turn:
        say(session, f"Here it is.\n\n```{FILE.suffix[1:]}\n{turn['say']}```\n")
    if "write" in turn:
        write(session, turn["write"])
    for method, params in turn.get("ask", []):
        if method == "session/update":
            send(method=method, params={"sessionId": session, **params})
        else:
            note("answered", answer=ask(method, sessionId=session, **params))
    return turn.get("stop", "end_turn")


def answer(method, params):
    if method == "initialize":
        able = {"loadSession": SCRIPT["resumes"], "sessionCapabilities": {"delete": {}}}
        return {"protocolVersion": 1, "agentCapabilities": able, **SCRIPT.get("hello", {})}
    if method == "session/prompt":
        return {"stopReason": take_turn(params["sessionId"], params["prompt"][0]["text"])}
    note(method.removeprefix("session/"), cwd=params.get("cwd"))
    if method == "session/load":
        say(params["sessionId"], "```toml\nthis is history, replayed\n```\n")
    return {"sessionId": f"session-{os.getpid()}"} if method == "session/new" else {}


print("A banner, which is no part of the protocol.", flush=True)
while line := sys.stdin.readline():
    request = json.loads(line)
    if request.get("method") == "session/new" and "authMethods" in SCRIPT.get("hello", {}):
        send(id=request["id"], error={"code": -32000, "message": "Authentication required"})
    elif "method" in request and "id" in request:
        send(id=request["id"], result=answer(request["method"], request["params"]))
