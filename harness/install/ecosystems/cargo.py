"""Crates, from their registry, a checkout or a .crate file."""

import dataclasses
import json
import os
import re
import tarfile
from pathlib import Path

from harness.install import conda
from harness.install.cache import remove
from harness.install.checkout import unpack
from harness.install.ecosystems import cargo_manifests
from harness.install.installer import (
    Built,
    InstallRequest,
    advice_if_refused,
    mounts_for,
    read_manifest,
    require_program,
)
from harness.install.job import SEE_THE_LOG, Job, Word
from harness.install.mirrors import cargo_config
from harness.install.toolchain import Toolchain
from harness.support.errors import InstallError
from harness.support.files import Json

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
_IF_REFUSED = advice_if_refused("the crates registry")


def install(request: InstallRequest, job: Job) -> Built:
    _configure(request, job)
    release = f"{request.package}@{request.version.removeprefix('v')}"
    if request.source:
        request = _unpacked(request)
        server = _prepare_server(request)
    elif not request.libraries:
        # A release that does not exist is refused before Rust is downloaded.
        job.ask(
            "asking the registry", _info_command(job, release), cwd=Path("/"), next_step=_IF_REFUSED
        )
    cargo = CARGO.provide(job, request.oldest_toolchain)
    _use_condas_linker(job, cargo.program)
    if request.libraries and not request.source:
        request = _source_of_release(request, job, release)
        server = _prepare_server(request)
    wanted: list[Word] = ["--locked", release]
    if request.source:
        wanted = _arguments_for_source(request, job, server)
    options: list[Word] = ["--root", job.folder, "--target-dir", request.work / "target"]
    messages = job.run(
        "compiling",
        [cargo.program, "install", *wanted, *options, "--message-format=json-render-diagnostics"],
        next_step=SEE_THE_LOG if request.source else _IF_REFUSED,
        logs_stdout=False,
    )
    program = require_program(job, job.folder / "bin" / request.executable)
    compiled = [json.loads(line) for line in messages.splitlines() if line.startswith("{")]
    request.require_libraries_used(Path(each.get("manifest_path", "")) for each in compiled)
    versions = _versions(compiled)
    return Built(
        command=[program],
        version=versions.pop(request.package, ""),
        toolchain=cargo.label,
        dependencies=versions,
        mounts=mounts_for(job, program),
        notes=cargo.notes,
    )


def _use_condas_linker(job: Job, cargo: Path) -> None:
    """conda-forge's Rust brings a linker, so with it the machine needs no C compiler."""
    if not cargo.is_relative_to(conda.entry(CARGO.lock).folder):
        return
    if linkers := list(cargo.parent.glob("*-conda-*-cc")):
        name = linkers[0].name
        job.env |= {"RUSTFLAGS": f"-Clinker={name}", "CC": name}


def _configure(request: InstallRequest, job: Job) -> None:
    lock = ""
    if request.source and (locks := request.files("Cargo.lock")):
        lock = locks[0].read_text(errors="replace")
    cargo_config.configure(job, lock)
    # Downloads can outlive the private home.
    (request.work / "registry").mkdir(exist_ok=True)
    (job.home / ".cargo/registry").symlink_to(request.work / "registry")
    job.env |= {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in _PROFILE.items()}
    if request.is_incremental:  # as in a debug build, which is what its author is used to
        job.env["CARGO_PROFILE_RELEASE_INCREMENTAL"] = "true"


def latest(request: InstallRequest, job: Job) -> str:
    _configure(request, job)
    # From /, since cargo also reads the settings in each folder above its own, such as the home.
    question = _info_command(job, request.package)
    answer = job.ask("asking the registry", question, cwd=Path("/"), next_step=_IF_REFUSED)
    # cargo describes the newest release that its own Rust can build, and names any later one.
    found = re.search(r"^version: (\S+)(?: \(latest ([^\s)]+))?", answer, re.MULTILINE)
    if found is None:
        return ""
    described, later = found.groups()
    return later or described


def _info_command(job: Job, crate: str) -> list[Word]:
    command: list[Word] = [CARGO.client(job, "1.82"), "info", "--config=net.retry=0", crate]
    if read_manifest(job.home / ".cargo/config.toml").get("source"):
        command.append("--registry=crates-io")  # `info` follows a mirror only when told so
    return command


def _source_of_release(request: InstallRequest, job: Job, release: str) -> InstallRequest:
    """The request as if the release's .crate had been given, which `cargo info` downloads."""
    job.run("fetching the release", _info_command(job, release), next_step=_IF_REFUSED)
    name = f"{release.replace('@', '-')}.crate"
    crates = list(request.work.glob(f"registry/cache/*/{name}"))
    if not crates:
        raise InstallError(f"{job.title}: cargo did not fetch {name}.", _IF_REFUSED)
    return _unpacked(dataclasses.replace(request, source=crates[0], given=Path(name)))


def _unpacked(request: InstallRequest) -> InstallRequest:
    """The request with a folder as its source, if that was a .crate file."""
    crate = request.package_file(".crate")
    if crate is None:
        return request
    folder = request.work / "crate"
    remove(folder)
    try:
        with tarfile.open(crate) as archive:
            unpack(archive, folder)
    except (tarfile.TarError, EOFError) as error:
        raise request.wrong_source(f"not a whole crate: {str(error)[:80]}") from None
    for file in folder.rglob("*"):  # cargo goes by times, and every crate's are the same
        os.utime(file, follow_symlinks=False)
    return dataclasses.replace(request, source=folder)


def _prepare_server(request: InstallRequest) -> Path:
    """Point the server's manifests at the libraries of --with, and give the server's folder."""

    def declares(path: Path) -> bool:
        return bool(read_manifest(path).get("package", {}).get("name") == request.package)

    folder = request.manifest("Cargo.toml", declares).parent
    cargo_manifests.link_libraries(request, folder)
    return folder


def _arguments_for_source(request: InstallRequest, job: Job, server: Path) -> list[Word]:
    """The arguments of `cargo install`. Without --locked, it would pass over the lock."""
    if not request.libraries:
        if request.files("Cargo.lock"):
            return ["--locked", "--path", server]
        return ["--path", server]
    update: list[Word] = ["cargo", "update", "--workspace"]
    job.run("adding the libraries to the lock", update, cwd=server)
    # cargo has now written a lock, if there was none, at the top of the server's workspace.
    workspace = next(each for each in (server, *server.parents) if (each / "Cargo.lock").is_file())
    patches = cargo_manifests.patch_options(request, workspace / "Cargo.lock")
    if patches:
        job.run("giving the libraries to other crates", [*update, *patches], cwd=server)
    return ["--locked", "--path", server, *patches]


def _versions(compiled: list[Json]) -> dict[str, str]:
    """The version of each crate, from cargo's messages about what it compiled."""
    versions = {}
    for message in compiled:
        # An id ends in `#NAME@VERSION`, or in `/NAME#VERSION` where a folder has that name.
        if found := re.search(r"([\w-]+)[#@]([^#@]+)$", message.get("package_id", "")):
            versions[found[1]] = found[2]
    return dict(sorted(versions.items()))
