"""A server unlike any port: an old revision, the default socket, and answers in prose.

It needs tmux to be running already, and removes things only when started with --allow-destroy.
"""

import json
import subprocess
import sys

USAGE = "usage: prose_server [options]\n\n  --allow-destroy    offer the tool that destroys things"


def tmux(*words):
    return subprocess.run(["tmux", *words], capture_output=True, text=True, check=True).stdout


def sessions():
    lines = tmux("list-sessions", "-F", "#{session_id} #{session_name}").splitlines()
    listed = [dict(zip(("id", "label"), line.split(" ", 1), strict=True)) for line in lines]
    return f"Found [{len(listed)}] sessions: {json.dumps(listed)}"


def panes():
    row = "- #{pane_id} in #{window_id} of #{session_id} (#{pane_width}x#{pane_height})"
    return "Panes:\n" + tmux("list-panes", "-a", "-F", row)


def begin(title):
    tmux("new-session", "-d", "-s", title)
    return "Session created."


def divide(paneId, vertical=False):
    made = tmux("split-window", "-h" if vertical else "-v", "-t", paneId, "-PF", "#{pane_id}")
    return f"The new pane is {made.strip()}."


def destroy(kind, target):
    tmux(f"kill-{kind}", "-t", target)
    return "Done."


def look(paneId):
    return tmux("capture-pane", "-p", "-t", paneId)


def type_line(paneId, text):
    tmux("send-keys", "-t", paneId, "-l", text + "\r")
    return "Sent."


def tool(function, description, **types):
    required = function.__code__.co_varnames[
        : function.__code__.co_argcount - len(function.__defaults__ or ())
    ]
    properties = {name: {"type": "string"} for name in required} | types
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return function, {"description": description, "inputSchema": schema}


TOOLS = {
    "tmux.sessions.list": tool(sessions, "All of them."),
    "overview": tool(panes, "Lists the panes of every session."),
    "begin": tool(begin, "Starts a new session."),
    "divide": tool(divide, "Splits a pane in two.", vertical={"type": "boolean"}),
    "getPaneContent": tool(look, "What is on screen."),
    "sendText": tool(type_line, "Types a line."),
}
if "--allow-destroy" in sys.argv:
    kinds = {"type": "string", "enum": ["session", "window", "pane"]}
    TOOLS["destroy"] = tool(destroy, "Gets rid of something.", kind=kinds)


def answer(method, params):
    if method == "initialize":
        about = {"name": "prose", "version": "1"}
        return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, **each[1]} for name, each in TOOLS.items()]}
    if method != "tools/call":
        return {}
    try:
        text, failed = TOOLS[params["name"]][0](**params["arguments"]), False
    except subprocess.CalledProcessError as error:
        text, failed = error.stderr, True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


if "--help" in sys.argv:
    sys.exit(USAGE)
if subprocess.run(["tmux", "has-session"], capture_output=True).returncode:
    sys.exit("tmux is not running")
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
