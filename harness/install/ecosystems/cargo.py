"""Crates, from their registry, a checkout or a .crate file."""

import dataclasses
import json
import os
import re
import tarfile
from pathlib import Path

from harness.install import conda, programs
from harness.install.checkout import unpack
from harness.install.installer import Built, InstallRequest, read_manifest, refused, require_program
from harness.install.job import ASK_SECONDS, Job, Word, inherited
from harness.install.toolchain import Toolchain

CARGO = Toolchain("cargo", "rust", "bin/cargo", oldest="1.88", locate=("rustup", "which", "cargo"))
# The release profile keeps the behaviour that users get, such as no debug assertions.
# Optimising is most of its compile time, and a server that waits on tmux gains nothing by it.
_PROFILE = {
    "OPT_LEVEL": "0",
    "LTO": "off",
    "CODEGEN_UNITS": "16",
    "DEBUG": "false",
    "STRIP": "symbols",
}
_NETWORK_TABLES = ("source", "registries", "registry", "http", "net")
_REGISTRY = refused("the crates registry")


def install(request: InstallRequest, job: Job) -> Built:
    _configure(request, job)
    wanted = _local(request, job) if request.source else _release(request, job)
    cargo = CARGO.provide(job, request.oldest_toolchain)
    # conda-forge's Rust brings a linker, so the machine needs no C compiler.
    is_ours = cargo.program.is_relative_to(conda.entry(CARGO.lock).folder)
    if is_ours and (linker := next(cargo.program.parent.glob("*-conda-*-cc"), None)):
        job.env |= {"RUSTFLAGS": f"-Clinker={linker.name}", "CC": linker.name}
    options: list[Word] = ["--root", job.folder, "--target-dir", request.work / "target"]
    messages = job.run(
        "compiling",
        [cargo.program, "install", *wanted, *options, "--message-format=json-render-diagnostics"],
        next_step=_REGISTRY,
    )
    program = require_program(job, job.folder / "bin" / request.executable)
    versions = _compiled(messages)
    return Built(
        command=[program],
        version=versions.pop(request.package, ""),
        toolchain=cargo.label,
        dependencies=versions,
        mounts=programs.mountable(programs.libraries(program)),
        notes=cargo.notes,
    )


def _configure(request: InstallRequest, job: Job) -> None:
    import tomlkit

    theirs = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = read_manifest(theirs / "config.toml") or read_manifest(theirs / "config")
    network = {name: settings[name] for name in _NETWORK_TABLES if name in settings}
    job.write_home(".cargo/config.toml", tomlkit.dumps(network).encode())
    job.lend(theirs / "credentials.toml", ".cargo/credentials.toml")
    # Downloads can outlive the private home, and the credentials in it.
    (request.work / "registry").mkdir(exist_ok=True)
    (job.home / ".cargo/registry").symlink_to(request.work / "registry")
    job.env |= inherited("CARGO_HTTP_*", "CARGO_NET_*", "CARGO_REGISTR*")
    job.env |= {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in _PROFILE.items()}
    if request.is_incremental:  # as in a debug build, which is what its author is used to
        job.env["CARGO_PROFILE_RELEASE_INCREMENTAL"] = "true"


def latest(request: InstallRequest, job: Job) -> str:
    _configure(request, job)
    # cargo describes the newest release that its own Rust can build, and names any later one.
    found = re.search(r"^version: (\S+)(?: \(latest ([^\s)]+))?", _info(job, request.package), re.M)
    return (found[2] or found[1]) if found else ""


def _info(job: Job, crate: str) -> str:
    ask: list[Word] = [CARGO.client(job, "1.82"), "info", "--config=net.retry=0", crate]
    if "source" in read_manifest(job.home / ".cargo/config.toml"):
        ask.append("--registry=crates-io")  # `info` follows a mirror only when told so
    return job.run("asking the registry", ask, seconds=ASK_SECONDS, next_step=_REGISTRY)


def _release(request: InstallRequest, job: Job) -> list[Word]:
    release = f"{request.package}@{request.version.removeprefix('v')}"
    _info(job, release)
    return ["--locked", release]


def _local(request: InstallRequest, job: Job) -> list[Word]:
    def declares(path: Path) -> bool:
        return bool(read_manifest(path).get("package", {}).get("name") == request.package)

    if crate := request.package_file(".crate"):
        request = dataclasses.replace(request, source=job.scratch / "crate")
        try:
            with tarfile.open(crate) as archive:
                unpack(archive, job.scratch / "crate")
        except (tarfile.TarError, EOFError) as error:
            raise request.wrong_source(f"not a whole crate: {str(error)[:80]}") from None
    assert request.source is not None
    folder = request.manifest("Cargo.toml", declares).parent
    locked = ["--locked"] if any(request.source.rglob("Cargo.lock")) else []
    return [*locked, "--path", folder]


def _compiled(messages: str) -> dict[str, str]:
    """Package ids end in `#NAME@VERSION`, or in `/NAME#VERSION` where a folder has that name."""
    lines = (json.loads(line) for line in messages.splitlines() if line.startswith("{"))
    ids = (re.search(r"([\w-]+)[#@]([^#@]+)$", line.get("package_id", "")) for line in lines)
    return dict(sorted((found[1], found[2]) for found in ids if found))
