"""What a run could give away about itself and the machine that it ran on."""

import contextlib
import getpass
import json
import re
import socket
import sys
from pathlib import Path

from harness.contract.files import home_fixtures
from harness.model.ports import Target
from harness.model.recording import Recording
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named
from harness.support.paths import DATA, cache_dir
from harness.support.schemas import own_schema
from harness.transcripts.record import leaks
from harness.transcripts.record.leaks import Secret
from harness.transcripts.record.rewrite import DISTINCTIVE, Rewriter
from harness.transcripts.record.rules import Rules

# Every sandbox has these, so they say nothing about the machine.
HOME = "/home/user"
USER = "user"
HOST = "host"
_COMMON_PATHS = (f"{HOME}/project", "/tmp", "/usr/local/bin", "/usr/bin/tmux")


def host_seen_in(environment: Environment) -> str:
    """The host name that a server sees there."""
    return HOST if backend_named(environment.isolation).sandboxed else socket.gethostname()


def path_secrets(target: Target, environment: Environment) -> list[Secret]:
    """The folders that a server could learn of, and any home folder but the sandbox's."""
    given = [target.port.folder, target.source, *target.libraries, *target.mounts]
    installed = [*environment.installed.mounts, *environment.tools.mounts]
    own = [Path.home(), Path.cwd(), cache_dir(), DATA, sys.prefix]
    paths = sorted({str(path) for path in (*own, *given, *installed) if path})
    secrets = []
    for path in paths:
        if not _is_in_every_sandbox(path):
            secrets.append(leaks.path_secret("a path of this machine", path))
    return [*secrets, leaks.other_homes(HOME)]


def _is_in_every_sandbox(path: str) -> bool:
    return any(Path(common).is_relative_to(path) for common in _COMMON_PATHS)


def name_secrets(common: object) -> list[Secret]:
    """The names of this user and host.

    `common` is JSON with the words that a transcript has on any machine, such as the adapter's.
    """
    vocabulary = json.dumps([common, home_fixtures(), own_schema("recording")])
    secrets = []
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        if (user := getpass.getuser()) != USER:
            secrets += leaks.user_secrets(user, vocabulary)
    full_name = socket.gethostname()
    short_name = full_name.partition(".")[0]
    for host in sorted({full_name, short_name} - {HOST, ""}):
        secrets += leaks.host_secrets(host, vocabulary)
    return secrets


def rule_secrets(rules: Rules) -> list[Secret]:
    """Whatever a rule would replace, from any run, unless it is one of that rule's stand-ins."""
    secrets = []
    for rule in rules.rules:
        # The search does not know which tool a value came from, so it cannot follow `tools`.
        if rule.value and rule.kind != "race" and not rule.tools:
            stand_ins = "|".join(map(re.escape, rule.stand_ins))
            pattern = rf"\A(?!(?:{stand_ins})\Z)(?:{rule.value})\Z"
            keys = rf"\A(?:{'|'.join(map(re.escape, rule.keys))})\Z"
            secrets.append(Secret(rule.leak_name, pattern, keys))
    return secrets


def run_secrets(real: Recording, rewriter: Rewriter) -> list[Secret]:
    """The run's pids, and the values that a rule replaced here and may have missed there."""
    stand_ins: set[str] = set()
    for rule in rewriter.rules:
        stand_ins |= rule.stand_ins
    pids: set[int] = set()
    for state in real.states:
        pids.update(process.pid for process in state.processes)
    secrets = leaks.pid_secrets(pid for pid in pids if str(pid) not in stand_ins)
    for rule, found in rewriter.found.items():
        for value in sorted(found.keys() - stand_ins):
            if rule.kind == "path":
                secrets.append(leaks.path_secret(rule.leak_name, value))
            elif rule.kind not in ("race", "host") and len(value) >= DISTINCTIVE:
                secrets.append(leaks.value_secret(rule.leak_name, value))
    return secrets
