"""Crates, from their registry, a checkout or a .crate file."""

import dataclasses
import json
import os
import re
import tarfile
from pathlib import Path

from harness.install.cache import remove
from harness.install.checkout import unpack
from harness.install.installer import (
    Built,
    InstallRequest,
    advice_if_refused,
    mounts_for,
    read_manifest,
    require_program,
)
from harness.install.job import SEE_THE_LOG, Job, Word
from harness.install.toolchain import Toolchain
from harness.support.errors import InstallError
from harness.support.files import Json

from harness.install import conda
from harness.install.ecosystems import cargo_manifests
from harness.install.mirrors import cargo_config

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
        server = _server_in(request)
    elif not request.libraries:
        job.ask("asking the registry", _info(job, release), cwd=Path("/"), next_step=_IF_REFUSED)
    cargo = CARGO.provide(job, request.oldest_toolchain)
    # conda-forge's Rust brings a linker, so the machine needs no C compiler.
    is_ours = cargo.program.is_relative_to(conda.entry(CARGO.lock).folder)
    if is_ours and (linker := next(cargo.program.parent.glob("*-conda-*-cc"), None)):
        job.env |= {"RUSTFLAGS": f"-Clinker={linker.name}", "CC": linker.name}
    if request.libraries and not request.source:
        request = _source_of_release(request, job, release)
        server = _server_in(request)
    wanted = _from_source(request, job, server) if request.source else ["--locked", release]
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


def _configure(request: InstallRequest, job: Job) -> None:
    locks = request.files("Cargo.lock") if request.source else []
    cargo_config.configure(job, locks[0].read_text(errors="replace") if locks else "")
    # Downloads can outlive the private home.
    (request.work / "registry").mkdir(exist_ok=True)
    (job.home / ".cargo/registry").symlink_to(request.work / "registry")
    job.env |= {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in _PROFILE.items()}
    if request.is_incremental:  # as in a debug build, which is what its author is used to
        job.env["CARGO_PROFILE_RELEASE_INCREMENTAL"] = "true"


def latest(request: InstallRequest, job: Job) -> str:
    _configure(request, job)
    # From /, since cargo also reads the settings in each folder above its own, such as the home.
    question = _info(job, request.package)
    answer = job.ask("asking the registry", question, cwd=Path("/"), next_step=_IF_REFUSED)
    # cargo describes the newest release that its own Rust can build, and names any later one.
    found = re.search(r"^version: (\S+)(?: \(latest ([^\s)]+))?", answer, re.MULTILINE)
    return (found[2] or found[1]) if found else ""


def _info(job: Job, crate: str) -> list[Word]:
    command: list[Word] = [CARGO.client(job, "1.82"), "info", "--config=net.retry=0", crate]
    if read_manifest(job.home / ".cargo/config.toml").get("source"):
        command.append("--registry=crates-io")  # `info` follows a mirror only when told so
    return command


def _source_of_release(request: InstallRequest, job: Job, release: str) -> InstallRequest:
    """The request as if the release's .crate had been given, which `cargo info` downloads."""
    job.run("fetching the release", _info(job, release), next_step=_IF_REFUSED)
    name = f"{release.replace('@', '-')}.crate"
    crate = next(request.work.glob(f"registry/cache/*/{name}"), None)
    if crate is None:
        raise InstallError(f"{job.title}: cargo did not fetch {name}.", _IF_REFUSED)
    return _unpacked(dataclasses.replace(request, source=crate, given=Path(name)))


def _unpacked(request: InstallRequest) -> InstallRequest:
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


def _server_in(request: InstallRequest) -> Path:
    """Its folder, with the manifests made ready to build."""

    def declares(path: Path) -> bool:
        return bool(read_manifest(path).get("package", {}).get("name") == request.package)

    folder = request.manifest("Cargo.toml", declares).parent
    cargo_manifests.link_libraries(request, folder)
    return folder


def _from_source(request: InstallRequest, job: Job, server: Path) -> list[Word]:
    """The arguments of `cargo install`. Without --locked, it would pass over the lock."""
    if not request.libraries:
        return ["--locked", "--path", server] if request.files("Cargo.lock") else ["--path", server]
    update: list[Word] = ["cargo", "update", "--workspace"]
    job.run("adding the libraries to the lock", update, cwd=server)
    # cargo has now written a lock, if there was none, at the top of the server's workspace.
    locks = [folder / "Cargo.lock" for folder in (server, *server.parents)]
    patches = cargo_manifests.patch_options(request, next(filter(Path.is_file, locks)))
    if patches:
        job.run("giving the libraries to other crates", [*update, *patches], cwd=server)
    return ["--locked", "--path", server, *patches]


def _versions(compiled: list[Json]) -> dict[str, str]:
    """Package ids end in `#NAME@VERSION`, or in `/NAME#VERSION` where a folder has that name."""
    versions = {}
    for message in compiled:
        if found := re.search(r"([\w-]+)[#@]([^#@]+)$", message.get("package_id", "")):
            versions[found[1]] = found[2]
    return dict(sorted(versions.items()))
