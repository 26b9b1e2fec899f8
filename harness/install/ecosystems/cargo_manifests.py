"""Point a checkout's Cargo.toml files at the libraries of --with, and at nothing else outside."""

import json
import os
from pathlib import Path

from harness.install.installer import InstallRequest, read_manifest
from harness.support.files import Json, write_atomic

# The keys of a dependency that say where it comes from.
_WHERE_FROM = ("version", "registry", "git", "branch", "tag", "rev", "path")


def link_libraries(request: InstallRequest, server: Path) -> None:
    """Edit the server's manifest, and those that it leads to, to take the libraries by path.

    A [patch] would not do: it applies only if the library has the version that is asked for.
    """
    crates = _crates_of_libraries(request)
    waiting = _manifests_of(request, server)
    done = set()
    while waiting:
        manifest = waiting.pop(0)
        if manifest not in done:
            done.add(manifest)
            for folder in _link(request, manifest, crates):
                waiting += _manifests_of(request, folder)


def patch_options(request: InstallRequest, lock: Path) -> list[str]:
    """cargo's options that give the libraries to the registry's crates, which we cannot edit."""
    packages = read_manifest(lock).get("package", ())
    from_registry = {package["name"] for package in packages if "source" in package}
    options = []
    for name, folder in _crates_of_libraries(request).items():
        if name in from_registry:
            path = json.dumps(str(folder), ensure_ascii=False)  # which is also a TOML string
            options.append(f"--config=patch.crates-io.{name}.path={path}")
    return options


def _crates_of_libraries(request: InstallRequest) -> dict[str, Path]:
    """The folder of each crate in the checkouts of --with, by the crate's name."""
    crates: dict[str, Path] = {}
    for library in request.libraries:
        for manifest in library.files("Cargo.toml"):
            if name := read_manifest(manifest).get("package", {}).get("name"):
                crates.setdefault(name, manifest.parent)
    crates.pop(request.package, None)
    return crates


def _manifests_of(request: InstallRequest, crate: Path) -> list[Path]:
    """The crate's manifest and those above it, since it inherits its workspace's dependencies."""
    copy, _ = request.checkout_of(crate)
    manifests = []
    for folder in (crate, *crate.parents):
        if folder.is_relative_to(copy) and (folder / "Cargo.toml").is_file():
            manifests.append(folder / "Cargo.toml")
    return manifests


def _link(request: InstallRequest, manifest: Path, crates: dict[str, Path]) -> list[Path]:
    """Edit one manifest, and give the folders of the crates that it takes by their path."""
    import tomlkit

    is_library = any(manifest.is_relative_to(library.copy) for library in request.libraries)
    content = read_manifest(manifest)
    is_changed = False
    folders = []
    for table in _dependency_tables(content, is_library):
        for key, stated in table.items():
            details = stated if isinstance(stated, dict) else {}  # it may be only a version
            name = details.get("package", key)
            path = details.get("path")
            # A library's path to another crate of its own checkout is right as it is.
            is_sibling = is_library and path and not request.leads_out(manifest, path)
            is_inherited = details.get("workspace")
            if name in crates and not is_inherited and not is_sibling:
                kept = {each: details[each] for each in details if each not in _WHERE_FROM}
                table[key] = {**kept, "path": str(crates[name])}
                is_changed = True
                folders.append(crates[name])
            elif path:
                request.require_inside(manifest, name, path)
                folders.append(Path(os.path.normpath(manifest.parent / path)))
    if is_changed:
        write_atomic(manifest, tomlkit.dumps(content))
    return folders


def _dependency_tables(manifest: Json, is_library: bool) -> list[Json]:
    kinds = ["dependencies", "build-dependencies"]
    tables = []
    if not is_library:  # cargo reads these only in the workspace that it builds
        kinds.append("dev-dependencies")
        tables += manifest.get("patch", {}).values()
    for owner in (manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values()):
        tables += [owner.get(kind, {}) for kind in kinds]
    return tables
