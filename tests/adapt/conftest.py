"""Servers to adapt. The reference server stands in for one that nobody has described."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from harness.contract.operations import operations
from harness.support.paths import PACKAGE


@pytest.fixture(scope="session")
def python():
    """An interpreter that a sandbox can see without our own packages."""
    return f"{shlex.quote(str(Path(sys.executable).resolve()))} -I -S"


@pytest.fixture(scope="session")
def unknown_server(tmp_path_factory, python, bwrap):
    """The command of a copy of the reference server, after `edits` to its sources."""

    def make(*edits, faults=(), password=None):
        folder = tmp_path_factory.mktemp("unknown") / "server"
        shutil.copytree(PACKAGE / "reference/server", folder)
        start = 'importlib.import_module(f"{package}.protocol").main()'
        before = [
            f'importlib.import_module(f"{{package}}.faults").introduce("{f}")' for f in faults
        ]
        if password:
            before.append(f'if "{password}" not in sys.argv: sys.exit("not started properly")')
        for file, old, new in [*edits, ("__main__.py", start, "\n".join([*before, start]))]:
            source = (folder / file).read_text()
            assert old in source
            (folder / file).write_text(source.replace(old, new))
        return f"{python} {shlex.quote(str(folder))}"

    return make


@pytest.fixture(scope="session")
def gaps_but():
    """A [gaps] table that leaves the drafter only these operations, which is much quicker."""

    def table(*kept):
        others = [name for name in operations() if name not in kept]
        return dict.fromkeys(others, f"not needed here: send_text, {', '.join(others)}")

    return table


@pytest.fixture
def adapt(conform):
    """Runs `conform adapt --json`, and gives the exit status and the object."""

    def run(*words):
        finished = conform("adapt", "--json", *words)
        assert finished.stdout, finished.stderr
        return finished.status, json.loads(finished.stdout)

    return run
