"""The Dockerfile's steps: the ordinary installers, run inside the image that is being built.

It may import only what .dockerignore lets into the image.
"""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.install import conda, install_port, programs, provide_tools
from harness.install.archives import PINS_VARIABLE
from harness.install.cache import CacheEntry, remove, store
from harness.install.confinement import AsAnotherUser
from harness.install.ecosystems import ECOSYSTEMS
from harness.install.extra_programs import EXTRA_PROGRAMS, with_extra_programs
from harness.install.tools import provide_python
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.support.errors import ConformError, UsageError
from harness.support.files import read_json, read_toml, write_json

READY = Path("/opt/conform/ready.json")  # what was installed, for the harness to read
PROGRESS_PREFIX = "conform: "  # starts a line of progress in the build's output
ERROR_PREFIX = "conform failed: "  # starts a line that holds an error as JSON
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
# Java reads no PEM file, and keytool would start a JVM for each of some 150 certificates.
_PEM_TO_TRUST_STORE = """
import java.io.*;
import java.nio.file.*;
import java.security.KeyStore;
import java.security.cert.*;

class PemToTrustStore {
    public static void main(String[] paths) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        var factory = CertificateFactory.getInstance("X.509");
        for (var pem : Files.readString(Path.of(paths[0])).split("(?=-----BEGIN)")) {
            try {
                var bytes = new ByteArrayInputStream(pem.getBytes());
                store.setCertificateEntry("ca" + store.size(), factory.generateCertificate(bytes));
            } catch (CertificateException damaged) {
                // One damaged certificate must not stop the image from being built.
            }
        }
        try (var file = new FileOutputStream(paths[1])) {
            store.store(file, "changeit".toCharArray());
        }
    }
}
"""


def _say(message: str) -> None:
    print(PROGRESS_PREFIX + message, flush=True)


def _install_tools() -> None:
    provide_python(_say)
    # Elsewhere the default may need an archive, whose settings come with a later stage.
    if conda.is_locked_here(f"tmux-{DEFAULT_TMUX}"):
        with_extra_programs(provide_tools(DEFAULT_TMUX, _say), EXTRA_PROGRAMS, _say)


def _install_compiler(ecosystem: str) -> None:
    """Gems build their native extensions with the system's compiler."""
    has_compiler = shutil.which("cc") and shutil.which("make")
    if ecosystem != "rubygems" or has_compiler:
        return
    packages = ("gcc", "libc6-dev", "make")
    with CacheEntry.of("compiler").job("gcc", _say) as job:
        job.env["DEBIAN_FRONTEND"] = "noninteractive"
        job.run("listing Debian's packages", ["apt-get", "update", "-qq"])
        job.run("installing", ["apt-get", "install", "-qq", "--no-install-recommends", *packages])


def _install_toolchain(ecosystem: str, oldest: str = "") -> None:
    """A layer of its own, so that every release and checkout of a port shares it."""
    if not ecosystem:
        return
    _install_compiler(ecosystem)
    if toolchain := ECOSYSTEMS[ecosystem].toolchain:
        with CacheEntry.of("toolchain").job(toolchain.name, _say) as job:
            provided = toolchain.provide(job, oldest or None)
        if ecosystem == "maven" and CERTIFICATES.exists():
            write_java_trust_store(provided.program, CERTIFICATES, _JAVA_TRUST_STORE)


def write_java_trust_store(java: Path, bundle: Path, trust_store: Path) -> None:
    """Have a JDK copy the certificates of a PEM file into a trust store."""
    trust_store.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "PemToTrustStore.java")
        program.write_text(_PEM_TO_TRUST_STORE, "utf-8")
        subprocess.run([java, program, bundle, trust_store], check=True)


def _install_port(version: str) -> None:
    data = read_toml(_PORT / "port.toml")
    if data["install"]["ecosystem"] == "server":
        write_json(READY, {})  # it is mounted from the host
        return
    _install_compiler(data["install"]["ecosystem"])  # a build by hand may name no ecosystem
    repository = os.environ.get(REPOSITORY_VARIABLE) or str(data["repository"])
    port = Port(data["name"], _PORT, "", repository, data["version"], data["install"], ())
    libraries = tuple(sorted(_PORT.glob(f"{LIBRARIES}/*"), key=lambda path: int(path.name)))
    target = Target(port, version or None, _users_source(), libraries=libraries, is_copy=True)
    installed = install_port(target, _say, lambda _: AsAnotherUser())
    write_json(READY, {"installed": dataclasses.asdict(installed)})
    for build_output in store().glob(f"{port.name}-work-*"):
        remove(build_output)


def _users_source() -> Path | None:
    """The folder or the file that --from named, or None if a release is to be installed."""
    if (_PORT / CHECKOUT).exists():
        return _PORT / CHECKOUT
    for file in _PORT.glob(f"{PACKAGE_FILE}/*"):
        return file
    return None


def _install_tmux(version: str) -> None:
    if _OWN_TMUX.exists():
        _OWN_TMUX.chmod(0o755)
        if "not found" in programs.output_of("ldd", _OWN_TMUX):
            raise UsageError(
                "--tmux: that program needs libraries that the image lacks.",
                "Give a static build, or use --isolation bwrap.",
            )
        version = str(_OWN_TMUX)
    tools = provide_tools(version or DEFAULT_TMUX, _say)
    tools = with_extra_programs(tools, EXTRA_PROGRAMS, _say)
    write_json(READY, {**read_json(READY), "tools": dataclasses.asdict(tools)})


_STEPS: dict[str, Callable[..., None]] = {
    "tools": _install_tools,
    "toolchain": _install_toolchain,
    "port": _install_port,
    "tmux": _install_tmux,
}


def main(step: str, *arguments: str) -> int:
    try:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as pins:  # only root can read it
            # The pins come in a variable, so that they stay out of the image's layers.
            if text := os.environ.get(PINS_TEXT_VARIABLE):
                print(text, file=pins, flush=True)
                os.environ[PINS_VARIABLE] = pins.name
            _STEPS[step](*arguments)
    except ConformError as error:
        print(ERROR_PREFIX + json.dumps([error.exit_status, error.message, error.next_step]))
        return error.exit_status
    finally:
        for log in store().glob("*.log"):  # nobody reads them in an image
            log.unlink()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
