"""Point a checkout's Cargo.toml files at the libraries of --with, and at nothing else outside."""

from collections.abc import Iterator
from pathlib import Path

from harness.install.installer import InstallRequest, read_manifest
from harness.support.files import Json, write_atomic

_KINDS = ("dependencies", "build-dependencies", "dev-dependencies")
_WHERE_FROM = ("version", "registry", "git", "branch", "tag", "rev", "path")


def crates_of_libraries(request: InstallRequest) -> dict[str, Path]:
    """The folder of each, by its name."""
    crates: dict[str, Path] = {}
    for library in request.libraries:
        for manifest in library.files("Cargo.toml"):
            if name := read_manifest(manifest).get("package", {}).get("name"):
                crates.setdefault(name, manifest.parent)
    crates.pop(request.package, None)
    return crates


def link_libraries(request: InstallRequest, server: Path, crates: dict[str, Path]) -> None:
    """Edit the manifests that the server's leads to. A [patch] would need the same version."""
    import tomlkit

    assert request.source is not None
    manifests = [server / "Cargo.toml"]
    for folder in server.parents:  # the workspace's, whose dependencies its members inherit
        if folder.is_relative_to(request.source) and (folder / "Cargo.toml").is_file():
            manifests.append(folder / "Cargo.toml")
    for manifest in manifests:  # it grows as paths are met
        content, is_changed = read_manifest(manifest), False
        for table in _dependency_tables(content):
            for key, stated in table.items():
                details = stated if isinstance(stated, dict) else {}
                name = details.get("package", key)
                if name in crates and not details.get("workspace"):
                    kept = {k: v for k, v in details.items() if k not in _WHERE_FROM}
                    table[key], is_changed = {**kept, "path": str(crates[name])}, True
                elif "path" in details:
                    request.require_inside(manifest, name, details["path"])
                    other = (manifest.parent / details["path"] / "Cargo.toml").resolve()
                    if other not in manifests:
                        manifests.append(other)
        if is_changed:
            write_atomic(manifest, tomlkit.dumps(content))


def _dependency_tables(manifest: Json) -> Iterator[Json]:
    owners = [manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values()]
    for owner in owners:
        for kind in _KINDS:
            yield owner.get(kind, {})
    yield from manifest.get("patch", {}).values()
