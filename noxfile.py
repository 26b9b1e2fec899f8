"""`nox -s conform-<port> -- ARGS` is `conform run <port> ARGS`. This file needs only nox."""

import hashlib
import subprocess
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
nox.options.sessions = ["lint", "tests"]
# The sessions share two environments of their own, so that ten ports do not mean ten installs.
nox.options.default_venv_backend = "none"


def tools(session: nox.Session, extra: str = "") -> Path:
    """The bin folder of an environment that holds the harness. A warm call needs no network."""
    home = ROOT / ".nox" / (extra or "harness")
    stamp = home / "installed"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        session.run(sys.executable, "-m", "venv", "--clear", str(home))
        package = f"{ROOT}[{extra}]" if extra else str(ROOT)
        session.run(str(home / "bin/python"), "-m", "pip", "install", "-q", "-e", package)
        # pip compiles no editable package, and Python may have been told not to.
        session.run(str(home / "bin/python"), "-m", "compileall", "-q", str(ROOT / "harness"))
        stamp.write_text(wanted)
    return home / "bin"


def conform(session: nox.Session, *words: str) -> None:
    program = tools(session) / "conform"
    session.chdir(session.invoked_from)  # so that relative paths mean what the user meant
    session.log(" ".join(["conform", *words]))
    # nox would turn every status into 1, and 2 and 3 mean something else.
    with subprocess.Popen([program, *words]) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # conform had it too, and is writing its partial report
    if process.returncode == 1:
        session.error("a clause is broken, or a baseline entry is stale")
    if process.returncode:
        sys.exit(process.returncode)


def add_port_session(port: str) -> None:
    def run_port(session: nox.Session) -> None:
        conform(session, "run", port, *session.posargs)

    run_port.__doc__ = f"Run the contract on the {port} port."
    nox.session(name=f"conform-{port}")(run_port)


for manifest in sorted(ROOT.glob("ports/*/port.toml")):
    add_port_session(manifest.parent.name)


@nox.session(name="conform")
def matrix(session: nox.Session) -> None:
    """Run the contract on every port."""
    conform(session, "run", *session.posargs)


@nox.session
def explore(session: nox.Session) -> None:
    """Try random sequences of calls on a port: `nox -s explore -- PORT`."""
    conform(session, "explore", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Test the harness."""
    session.run(str(tools(session, "dev") / "pytest"), *(session.posargs or ["-n", "3"]))


@nox.session
def unit(session: nox.Session) -> None:
    """Test the verdict logic on committed recordings: offline, in seconds."""
    session.run(str(tools(session, "dev") / "pytest"), str(ROOT / "tests/unit"), *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """Test the installers that need a large toolchain, and the largest report."""
    session.run(str(tools(session, "dev") / "pytest"), "-m", "slow", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    programs = tools(session, "dev")
    session.run(str(programs / "ruff"), "check")
    session.run(str(programs / "ruff"), "format", "--check")
    session.run(str(programs / "mypy"))
    session.run(str(programs / "lint-imports"), "--no-cache")


@nox.session
def docs(session: nox.Session) -> None:
    """Write docs/contract.md from the contracts."""
    session.run(str(tools(session) / "python"), "-m", "harness.contract.manual")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure the speed targets side by side."""
    session.run(str(tools(session) / "python"), "-m", "bench", *session.posargs)
