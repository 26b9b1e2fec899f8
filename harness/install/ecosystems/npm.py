"""npm releases, tarballs and checkouts, installed into a project of their own."""

import json
import re
from pathlib import Path

from harness.install.installer import (
    Built,
    InstallRequest,
    advice_if_refused,
    read_manifest,
    require_program,
)
from harness.install.job import ASK_SECONDS, Job, Word
from harness.install.mirrors import npmrc
from harness.install.toolchain import Toolchain
from harness.support.errors import InstallError
from harness.support.files import write_json

NODE = Toolchain("npm", "nodejs", "bin/node", oldest="22")
BUN = Toolchain("bun", "bun", "bin/bun", oldest="1.2")
_TURNED_OFF = ("audit", "fund", "update_notifier")


def install(request: InstallRequest, job: Job) -> Built:
    request.require_checkout_for_libraries()
    _configure(request, job)
    wanted: list[Word] = []
    if not request.source:
        wanted += _release(request, job)  # a wrong one is refused before Node is downloaded
    node = NODE.provide(job, request.oldest_toolchain)
    if request.source:
        wanted += request.package_files(".tgz") or _pack(request, job)
    write_json(job.folder / "package.json", {"private": True})
    job.run(
        "installing",
        ["npm", "install", *wanted],
        cwd=job.folder,
        next_step=advice_if_refused("npm"),
    )
    versions = _installed_versions(job.folder)
    if request.package not in versions:
        raise request.wrong_source(f"it is not {request.package}")
    script = require_program(job, job.folder / "node_modules/.bin" / request.executable).resolve()
    job.run("checking it", [node.program, "--check", script], seconds=ASK_SECONDS)
    return Built(
        command=[node.program, script],
        version=versions.pop(request.package),
        toolchain=node.label,
        dependencies=dict(sorted(versions.items())),
        mounts=node.mounts,
        notes=node.notes,
    )


def _installed_versions(project: Path) -> dict[str, str]:
    """The version of each package. Of one that is installed twice, the outermost counts."""
    packages = read_manifest(project / "node_modules/.package-lock.json").get("packages", {})
    versions = {}
    for place in sorted(packages, key=len, reverse=True):
        name = place.rpartition("node_modules/")[2]
        versions[name] = str(packages[place].get("version", ""))
    return versions


def _configure(request: InstallRequest, job: Job) -> None:
    npmrc.configure(job)
    job.env |= {f"npm_config_{name}": "false" for name in _TURNED_OFF}
    job.env["npm_config_cache"] = str(request.work / "npm")


def latest(request: InstallRequest, job: Job) -> str:
    _configure(request, job)
    return _view(job, f"{request.package}@latest", "version")


def _view(job: Job, *words: str) -> str:
    node = NODE.client(job, "18")
    command: list[Word] = [node.with_name("npm"), "view", *words, "--fetch-retries=0"]
    # From /, since npm also reads the .npmrc of any project above its folder, such as the home.
    return job.ask(
        "asking the registry", command, cwd=Path("/"), next_step=advice_if_refused("npm")
    )


def _release(request: InstallRequest, job: Job) -> list[Word]:
    """npm's arguments for the release, with its dependencies as of its upload."""
    release = f"{request.package}@{request.version.removeprefix('v')}"
    times = json.loads(_view(job, release, "time", "--json") or "{}")
    if isinstance(times, list):  # npm gives a list when several releases fit
        times = times[0]
    if uploaded := times.get(request.version.removeprefix("v")):
        return [release, f"--before={uploaded}"]
    return [release]


def _pack(request: InstallRequest, job: Job) -> list[Path]:
    """Build and pack the server, and the packages of its checkout and libraries that it needs."""
    server = request.manifest(
        "package.json", lambda path: read_manifest(path).get("name") == request.package
    )
    local: dict[str | None, Path] = {request.package: server}
    for path in request.files_with_libraries("package.json"):
        local.setdefault(read_manifest(path).get("name"), path)
    order = _needed_first(request.package, local, set())
    request.require_libraries_used(order)
    for path in order:
        _link_dependencies(request, path, local)
    for root in request.copies:
        packages = [path for path in order if path.is_relative_to(root)]
        _build(request, root, packages, job)
    packed = job.scratch / "packed"
    packed.mkdir()
    for path in order:
        manifest = read_manifest(path)
        # A sibling's tarball must satisfy the range, or npm would look for it in the registry.
        for name in local.keys() & manifest.get("dependencies", {}):
            manifest["dependencies"][name] = read_manifest(local[name]).get("version", "*")
        write_json(path, manifest)
        pack: list[Word] = ["npm", "pack", "--ignore-scripts", "--pack-destination", packed]
        job.run("packing", pack, cwd=path.parent)
    return sorted(packed.iterdir())


def _link_dependencies(request: InstallRequest, path: Path, local: dict[str | None, Path]) -> None:
    """Have the build take each library of --with from its copy, and nothing else from outside."""
    manifest = read_manifest(path)
    for name, wanted in manifest.get("dependencies", {}).items():
        if name in local and _root_of(request, local[name]) != _root_of(request, path):
            manifest["dependencies"][name] = f"file:{local[name].parent}"
            write_json(path, manifest)
        elif str(wanted).startswith(("file:", "link:", "../", "/")):
            request.require_inside(path, name, re.sub(r"^(file:(//)?|link:)", "", wanted))


def _root_of(request: InstallRequest, path: Path) -> Path:
    """The top of the copy that holds `path`."""
    return request.work / path.relative_to(request.work).parts[0]


def _build(request: InstallRequest, root: Path, packages: list[Path], job: Job) -> None:
    builds = [path for path in packages if "build" in read_manifest(path).get("scripts", {})]
    if builds:
        _install_build_tools(request, root, packages[-1].parent, job)
    for path in builds:
        job.run(f"building {path.parent.name}", ["npm", "run", "build"], cwd=path.parent)


def _needed_first(name: str, local: dict[str | None, Path], seen: set[str]) -> list[Path]:
    """The manifests of `name` and of the local packages that it needs, in the order to build."""
    if name in seen or name not in local:
        return []
    seen.add(name)
    order = []
    for dependency in read_manifest(local[name]).get("dependencies", {}):
        order += _needed_first(dependency, local, seen)
    order.append(local[name])
    return order


def _bun_for(folder: Path, job: Job) -> Path:
    """A Bun as new as the checkout asks for, or else an older one: it only fetches build tools."""
    manifest = read_manifest(folder / "package.json")
    engines = manifest.get("engines")
    asked = engines.get("bun") if isinstance(engines, dict) else None
    found = re.search(r"\d+(\.\d+)*", str(asked or manifest.get("packageManager")))
    oldest = found[0] if found else None
    try:
        BUN.choose(job.title, oldest)
    except InstallError as error:
        job.progress(f"note: {error.message} Trying the older one.")
        oldest = None
    return BUN.provide(job, oldest).program


def _install_build_tools(request: InstallRequest, root: Path, package: Path, job: Job) -> None:
    folder = root if (root / "package.json").is_file() else package
    command: list[Word] = ["npm", "install"]
    if any(folder.glob("bun.lock*")):
        command = [_bun_for(folder, job), "install"]
        if not request.libraries:  # a library's path is not in the lock
            command.append("--frozen-lockfile")
    job.run("installing build tools", command, cwd=folder, next_step=advice_if_refused("npm"))
