"""`nox -s conform-<port> -- ARGS` is `conform run <port> ARGS`. This file needs only nox."""

import hashlib
import os
import subprocess
import sys
from ast import literal_eval
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
}
# Each is a marker of tests, and a session that runs them.
NAMED_TESTS = {
    "sandbox": "need bubblewrap to work",
    "long": "play many cells, or wait out a deadline",
    "browser": "need Chromium",
    "docker": "need a Docker engine",
    "releases": "install real ports, or old releases",
    "programs": "need a C compiler, Go, Node.js, Java or actionlint on PATH",
    "outside": "need the docs site's transcripts or the official MCP schemas",
    "slow": "download a large toolchain, or take minutes",
}
# Modules are compiled as they are first used. Without this, they would be at every start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
nox.options.sessions = ["lint", "tests"]
# The sessions share two environments of their own, so that ten ports do not mean ten installs.
nox.options.default_venv_backend = "none"


def tools(session: nox.Session, extra: str = "") -> Path:
    """The bin folder of an environment that holds the harness. A warm call needs no network."""
    home = ROOT / ".nox" / (extra or "harness")
    stamp = home / "installed"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        python = str(home / "bin/python")
        # Giving an environment a pip of its own takes seconds, so it borrows nox's if there is one.
        if find_spec("pip"):
            session.run(sys.executable, "-m", "venv", "--clear", "--without-pip", str(home))
            pip, into = [sys.executable, "-m", "pip"], ["--python", python]
        else:
            session.run(sys.executable, "-m", "venv", "--clear", str(home))
            pip, into = [python, "-m", "pip"], []
        with ThreadPoolExecutor() as meanwhile:
            settings = meanwhile.submit(uv_settings, session, pip)
            session.run(*pip, *into, "install", "-q", "--disable-pip-version-check", "uv")
        package = f"{ROOT}[{extra}]" if extra else str(ROOT)
        install = [str(home / "bin/uv"), "pip", "install", "-q", "--python", python, "-e", package]
        session.run(*install, env=settings.result())
        stamp.write_text(wanted)
    return home / "bin"


def uv_settings(session: nox.Session, pip: list[str]) -> dict[str, str]:
    """uv installs in a quarter of pip's time, but reads none of pip's settings."""
    listed = {}
    for line in str(session.run(*pip, "config", "list", silent=True)).splitlines():
        key, _, value = line.partition("=")
        listed[key] = value
    settings = {"UV_SYSTEM_CERTS": "1"}
    for section in ("global", "install", ":env:"):  # as for pip, the last of them counts
        for key, variable in FROM_PIP.items():
            if value := listed.get(f"{section}.{key}", ""):
                words = literal_eval(value).split()
                settings[variable] = os.environ.get(variable) or " ".join(words)
    # pip takes the best release from all of its indexes. uv keeps to the first that has any.
    if "UV_INDEX" in settings and "UV_INDEX" not in os.environ:
        settings["UV_INDEX_STRATEGY"] = os.environ.get("UV_INDEX_STRATEGY", "unsafe-best-match")
    return settings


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
    """Test the harness, with nothing but this clone."""
    session.run(str(tools(session, "dev") / "pytest"), *(session.posargs or ["-n", "3"]))


@nox.session
def unit(session: nox.Session) -> None:
    """Test the verdict logic on committed recordings: offline, in seconds."""
    session.run(str(tools(session, "dev") / "pytest"), str(ROOT / "tests/unit"), *session.posargs)


def add_test_session(marker: str) -> None:
    def run_tests(session: nox.Session) -> None:
        # A test with several markers runs in the session of the last.
        later = list(NAMED_TESTS)[list(NAMED_TESTS).index(marker) + 1 :]
        chosen = " and not ".join([marker, *later])
        pytest = str(tools(session, "dev") / "pytest")
        session.run(pytest, "-m", chosen, *(session.posargs or ["-n", "3"]))

    run_tests.__doc__ = f"Run the tests that {NAMED_TESTS[marker]}."
    nox.session(name=marker)(run_tests)


for marker in NAMED_TESTS:
    add_test_session(marker)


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
    """Write docs/contract.md and docs/traps.md from the contracts."""
    session.run(str(tools(session) / "python"), "-m", "harness.contract.manual")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure the speed targets side by side."""
    session.run(str(tools(session, "dev") / "python"), "-m", "bench", *session.posargs)


@nox.session
def strength(session: nox.Session) -> None:
    """Put random bugs into the Python port, and count those that the default run catches."""
    session.run(str(tools(session) / "python"), "-m", "bench.strength", *session.posargs)
