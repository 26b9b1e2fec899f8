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

HOME, USER, HOST = "/home/user", "user", "host"  # as every sandbox has them


def host_seen_in(environment: Environment) -> str:
    return HOST if backend_named(environment.isolation).sandboxed else socket.gethostname()


def path_secrets(target: Target, environment: Environment) -> list[Secret]:
    given = [target.port.folder, target.source, *target.libraries, *target.mounts]
    installed = [*environment.installed.mounts, *environment.tools.mounts]
    own = [Path.home(), Path.cwd(), cache_dir(), DATA, sys.prefix]
    paths = sorted({str(path) for path in (*own, *given, *installed) if path})
    secrets = [leaks.path_secret("a path of this machine", p) for p in paths if _tells(Path(p))]
    return [*secrets, leaks.other_homes(HOME)]


def _tells(path: Path) -> bool:
    """Whether a path says anything about this machine: every sandbox has these."""
    common = (Path(HOME, "project"), Path("/tmp"), Path("/usr/local/bin"), Path("/usr/bin/tmux"))
    return not any(each.is_relative_to(path) for each in common)


def name_secrets(common: object) -> list[Secret]:
    """`common` holds words that the transcript has on any machine, such as the adapter's."""
    vocabulary = json.dumps([common, home_fixtures(), own_schema("recording")])
    secrets = []
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        if (user := getpass.getuser()) != USER:
            secrets += leaks.user_secrets(user, vocabulary)
    for host in sorted({socket.gethostname(), socket.gethostname().split(".")[0]} - {HOST, ""}):
        secrets += leaks.host_secrets(host, vocabulary)
    return secrets


def rule_secrets(rules: Rules) -> list[Secret]:
    """Whatever a rule would replace, from any run, unless it is one of that rule's stand-ins."""
    secrets = []
    for rule in rules.rules:
        if rule.value and rule.kind != "race" and not rule.tools:
            stand_ins = "|".join(map(re.escape, rule.stand_ins))
            pattern = rf"\A(?!(?:{stand_ins})\Z)(?:{rule.value})\Z"
            keys = rf"\A(?:{'|'.join(map(re.escape, rule.keys))})\Z"
            secrets.append(Secret(rule.real_value, pattern, keys))
    return secrets


def run_secrets(real: Recording, rewriter: Rewriter) -> list[Secret]:
    """The values that a rule replaced in one place, and so must be in no other."""
    stand_ins = {each for rule in rewriter.rules for each in rule.stand_ins}
    pids = {each.pid for state in real.states for each in state.processes}
    secrets = leaks.pid_secrets(pid for pid in pids if str(pid) not in stand_ins)
    for rule, found in rewriter.found.items():
        for value in sorted(found.keys() - stand_ins):
            if rule.kind == "path":
                secrets.append(leaks.path_secret(rule.real_value, value))
            elif rule.kind not in ("race", "host") and len(value) >= DISTINCTIVE:
                secrets.append(leaks.value_secret(rule.real_value, value))
    return secrets
