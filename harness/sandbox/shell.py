"""A shell in a new sandbox, on our own stdin and stdout."""

import contextlib
import json
import subprocess

from harness.model.adapter import Launch
from harness.sandbox.backend import Environment
from harness.sandbox.session import driver_settings, driver_sources, python_command
from harness.support import limits

# stdin is the user's, so the driver's source travels on the command line. Each module is an
# argument of its own, because Linux refuses a single argument of more than 128 KiB.
_BOOTSTRAP = """
import json, sys
settings, *modules = map(json.loads, sys.argv[1:])
for name, source in modules:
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
    command = [*python_command(environment, _BOOTSTRAP), json.dumps(settings)]
    for name, source in driver_sources("shell").items():
        command.append(json.dumps([name, source]))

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
