"""The least that a stdio client can do: start a server, send each line, read each reply, close."""

import json
import subprocess
import sys

command, lines = json.loads(sys.argv[1])
pipe = subprocess.PIPE
with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
    assert server.stdin and server.stdout
    for line in lines:
        server.stdin.write(line.encode() + b"\n")
        server.stdin.flush()
        if "id" in json.loads(line):
            while "id" not in (reply := json.loads(server.stdout.readline())):
                pass
            if "error" in reply or reply["result"].get("isError"):
                sys.exit(f"refused: {reply}")
