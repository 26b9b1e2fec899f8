"""A shell in a new sandbox, on our own stdin and stdout."""

import contextlib
import json
import subprocess

from harness.model.adapter import Launch
from harness.sandbox.backend import Environment
from harness.sandbox.session import driver_settings, driver_sources, python_command
from harness.support import limits

# stdin is the user's, so the sources travel as an argument.
_BOOTSTRAP = """
import json, sys
sources, settings = json.loads(sys.argv[1])
for name, source in sources.items():
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), module.__dict__)
module.main(settings)
"""


def open_shell(environment: Environment, launch: Launch) -> int:
    """The shell's exit status. In it, `server` starts the server as a run would."""
    installed = environment.installed
    settings = {
        **driver_settings(environment, launch.socket_name),
        "command": installed.command,
        "args": launch.args,
        "env": {**installed.env, **launch.env},
        "borrows_tmux": launch.borrows_tmux,
    }
    payload = json.dumps([driver_sources("shell"), settings])
    command = [*python_command(environment, _BOOTSTRAP), payload]
    if environment.isolation == "docker":
        from harness.sandbox.docker import run_interactive

        return run_interactive(environment, command)
    if environment.isolation == "bwrap":
        from harness.sandbox.bwrap import sandbox_command

        with sandbox_command(environment, command, interactive=True) as (words, descriptors):
            return _wait_for(subprocess.Popen(words, env={}, cwd="/", pass_fds=descriptors))
    return _wait_for(subprocess.Popen(command, env={}, cwd="/"))


def _wait_for(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait()
    finally:
        process.terminate()  # not a kill: with no sandbox, it has a folder and children to clear
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(limits.EXIT_SECONDS)
