"""Ports, from ports/<name>/ or from a folder that the user names."""

import functools
from pathlib import Path

from harness.adapters.surfaces import load_surface
from harness.model.adapter import Surface
from harness.model.ports import Port
from harness.support.errors import InvalidFile, UsageError, did_you_mean
from harness.support.files import read_toml
from harness.support.paths import PACKAGE, PORTS
from harness.support.schemas import own_schema, validate_file, validate_part
from harness.support.versions import release_order

# Servers of our own, which run like ports and are never counted among them.
OWN_SERVERS = {"reference": PACKAGE / "reference", "conform": PACKAGE / "serve"}


def port_names() -> list[str]:
    return sorted(path.parent.name for path in PORTS.glob("*/port.toml"))


def find_port(name: str) -> Port:
    """The port of that name, or the one in the folder at that path."""
    if name in OWN_SERVERS:
        return _own_port(OWN_SERVERS[name])
    if name in port_names():
        return _own_port(PORTS / name)
    folder = Path(name).expanduser()
    if folder.name == "port.toml":
        folder = folder.parent
    if (folder / "port.toml").is_file():
        return load_port(folder.resolve())
    if folder.is_file():
        raise UsageError(
            f"{folder} is a file, where a port's name or folder goes.",
            "Give a server with --server, a package with --from, "
            "and each scenario file with a --scenario of its own.",
        )
    if "/" in name or folder.is_dir():
        raise UsageError(
            f"{folder} holds no port.toml.", "docs/adding-a-port.md shows how to write one."
        )
    raise UsageError(f"Unknown port {name!r}.", did_you_mean(name, [*port_names(), "reference"]))


def load_port(folder: Path) -> Port:
    path = folder / "port.toml"
    data = read_toml(path)
    validate_file(data, "port", path)
    install = data.get("install", {"ecosystem": "server"})
    validate_part(install, own_schema("install"), path, ["install"])
    surfaces = [load_surface(each) for each in sorted((folder / "surfaces").glob("*.toml"))]
    if "surface" in data:
        surfaces.append(load_surface(path, data["surface"]))
    if not surfaces:
        raise InvalidFile(
            f"{path}: the port has no surface.", "Add a [surface] table, or a file in surfaces/."
        )
    return Port(
        name=data["name"],
        folder=folder,
        language=data.get("language", ""),
        repository=data.get("repository", ""),
        version=data.get("version", "local"),
        install=install,
        surfaces=tuple(sorted(surfaces, key=lambda each: release_order(each["since"]) or 0)),
        is_port=data.get("is_port", True),
    )


_own_port = functools.cache(load_port)


def surface_for(port: Port, version: str | None) -> Surface:
    """The surface that covers `version`; the newest, if the version says nothing."""
    order = release_order(version or "")
    if order is None:
        return port.surfaces[-1]
    covering = [each for each in port.surfaces if (release_order(each["since"]) or order) <= order]
    if not covering:
        raise UsageError(
            f"No surface of {port.name} covers {version}: the oldest begins at "
            f"{port.surfaces[0]['since']}.",
            f"Choose a later release, or add a surface to {port.folder / 'surfaces'}.",
        )
    return covering[-1]


def surface_of_installed(port: Port, version: str) -> Surface:
    """A checkout may call itself anything; unless a surface covers that, it is the newest."""
    try:
        return surface_for(port, version)
    except UsageError:
        return surface_for(port, None)
