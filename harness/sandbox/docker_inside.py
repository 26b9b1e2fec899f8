"""The Dockerfile's steps: the ordinary installers, run inside the image that is being built.

It may import only what .dockerignore lets into the image.
"""

import dataclasses
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.install import conda, install_port, programs, provide_tools
from harness.install.archives import PINS_VARIABLE
from harness.install.cache import CacheEntry, remove, store
from harness.install.certificates import java_trust_store
from harness.install.confinement import AsAnotherUser
from harness.install.ecosystems import ECOSYSTEMS
from harness.install.tools import provide_python
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.support.errors import ConformError, UsageError
from harness.support.files import read_json, read_toml, write_atomic, write_json

READY = Path("/opt/conform/ready.json")  # what was installed, for the harness to read
SAYS = "conform: "  # starts a line of progress in the build's output
FAILS = "conform failed: "  # starts a line that holds an error as JSON
CHECKOUT = "checkout"  # in the port's folder: --from, if it is a folder
PACKAGE_FILE = "package"  # in the port's folder: holds --from, if it is a file
LIBRARIES = "libraries"  # in the port's folder: holds each of --with, under its number
REPOSITORY_VARIABLE = "CONFORM_REPOSITORY"  # the port's, with any login
PINS_TEXT_VARIABLE = "CONFORM_ARCHIVE_PINS_TEXT"  # what the user's file of pins holds
CERTIFICATES = Path("/opt/conform/network/ca.pem")
ARCHIVES = Path("/opt/conform/archives")
_OWN_TMUX = Path("/opt/conform/tmux/tmux")  # --tmux, if it is a path
_JAVA_TRUST_STORE = Path("/etc/ssl/certs/java/cacerts")
_PORT = Path("/opt/conform/port")


def _say(message: str) -> None:
    print(SAYS + message, flush=True)


def _tools() -> None:
    if CERTIFICATES.exists():
        write_atomic(_JAVA_TRUST_STORE, java_trust_store(CERTIFICATES.read_text()))
    provide_python(_say)
    # Elsewhere the default may need an archive, whose settings come with a later stage.
    if conda.is_locked_here(f"tmux-{DEFAULT_TMUX}"):
        provide_tools(DEFAULT_TMUX, _say)


def _compiler(ecosystem: str) -> None:
    """Gems build their native extensions with the system's compiler."""
    if ecosystem != "rubygems" or (shutil.which("cc") and shutil.which("make")):
        return
    packages = ("gcc", "libc6-dev", "make")
    with CacheEntry.of("compiler").job("gcc", _say) as job:
        job.env["DEBIAN_FRONTEND"] = "noninteractive"
        job.run("listing Debian's packages", ["apt-get", "update", "-qq"])
        job.run("installing", ["apt-get", "install", "-qq", "--no-install-recommends", *packages])


def _toolchain(ecosystem: str, oldest: str = "") -> None:
    """A layer of its own, so that every release and checkout of a port shares it."""
    if not ecosystem:
        return
    _compiler(ecosystem)
    if toolchain := ECOSYSTEMS[ecosystem].toolchain:
        with CacheEntry.of("toolchain").job(toolchain.name, _say) as job:
            toolchain.provide(job, oldest or None)


def _port(version: str) -> None:
    data = read_toml(_PORT / "port.toml")
    if data["install"]["ecosystem"] == "server":
        write_json(READY, {})  # it is mounted from the host
        return
    _compiler(data["install"]["ecosystem"])  # a build by hand may name no ecosystem
    repository = os.environ.get(REPOSITORY_VARIABLE) or str(data["repository"])
    port = Port(data["name"], _PORT, "", repository, data["version"], data["install"], ())
    source = next(_PORT.glob(CHECKOUT), None) or next(_PORT.glob(f"{PACKAGE_FILE}/*"), None)
    libraries = tuple(sorted(_PORT.glob(f"{LIBRARIES}/*"), key=lambda path: int(path.name)))
    target = Target(port, version or None, source, libraries=libraries, is_copy=True)
    installed = install_port(target, _say, lambda _: AsAnotherUser())
    write_json(READY, {"installed": dataclasses.asdict(installed)})
    for build_output in store().glob(f"{port.name}-work-*"):
        remove(build_output)


def _tmux(version: str) -> None:
    if _OWN_TMUX.exists():
        _OWN_TMUX.chmod(0o755)
        if "not found" in programs.ask("ldd", _OWN_TMUX):
            raise UsageError(
                "--tmux: that program needs libraries that the image lacks.",
                "Give a static build, or use --isolation bwrap.",
            )
        version = str(_OWN_TMUX)
    tools = provide_tools(version or DEFAULT_TMUX, _say)
    write_json(READY, {**read_json(READY), "tools": dataclasses.asdict(tools)})


_STEPS: dict[str, Callable[..., None]] = {
    "tools": _tools,
    "toolchain": _toolchain,
    "port": _port,
    "tmux": _tmux,
}


def main(step: str, *arguments: str) -> int:
    try:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as pins:  # only root can read it
            if text := os.environ.get(PINS_TEXT_VARIABLE):
                print(text, file=pins, flush=True)
                os.environ[PINS_VARIABLE] = pins.name
            _STEPS[step](*arguments)
    except ConformError as error:
        print(FAILS + json.dumps([error.exit_status, error.message, error.next_step]))
        return error.exit_status
    finally:
        for log in store().glob("*.log"):  # nobody reads them in an image
            log.unlink()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
