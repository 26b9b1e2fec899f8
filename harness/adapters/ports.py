"""Ports, from ports/<name>/ or from a folder that the user names."""

import functools
from pathlib import Path

from harness.adapters.surfaces import INLINE, load_surface
from harness.model.adapter import Surface
from harness.model.ports import Port
from harness.support.errors import InvalidFile, UsageError, did_you_mean
from harness.support.files import Json, read_toml
from harness.support.paths import PACKAGE, PORTS
from harness.support.schemas import invalid_key, own_schema, validate_file, validate_part
from harness.support.versions import release_order

# Servers of our own, which run like ports and are never counted among them.
OWN_SERVERS = {"reference": PACKAGE / "reference", "conform": PACKAGE / "serve"}
_INHERITED = ("name", "language", "repository", "version", "is_port", "polls_below_tmux")


def port_names() -> list[str]:
    return sorted(path.parent.name for path in PORTS.glob("*/port.toml"))


def find_port(name: str) -> Port:
    """The port of that name, or the one in the folder at that path."""
    if name in OWN_SERVERS:
        return _bundled_port(OWN_SERVERS[name])
    if name in port_names():
        return _bundled_port(PORTS / name)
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
            f"{folder} holds no port.toml.", "docs/extending.md shows how to write one."
        )
    raise UsageError(f"Unknown port {name!r}.", did_you_mean(name, [*port_names(), "reference"]))


def is_bundled(port: Port) -> bool:
    """Whether its adapter comes with the harness, and is not in a folder of the user's."""
    return port.folder in (PORTS / port.name, OWN_SERVERS.get(port.name))


def load_port(folder: Path) -> Port:
    path = folder / "port.toml"
    data = read_toml(path)
    validate_file(data, "port", path)
    base = _base_of(path, data["extends"]) if "extends" in data else None
    if base:
        install = _extended_install(base, data.get("install", {}))
        data = {key: getattr(base, key) for key in _INHERITED} | data
    else:
        install = data.get("install", {"ecosystem": "server"})
    validate_part(install, own_schema("install"), path, ["install"])
    surfaces = _load_surfaces(path, data.get("surface"), base)
    return Port(
        name=data["name"],
        folder=folder,
        language=data.get("language", ""),
        repository=_repository(path, data.get("repository", "")),
        version=data.get("version", "local"),
        install=install,
        surfaces=tuple(surfaces),
        is_port=data.get("is_port", True),
        base=base.folder if base else None,
        source=_path_beside(path, data.get("source")),
        scenarios=_path_beside(path, data.get("scenarios")),
        libraries=tuple(_beside(path, library) for library in data.get("with", ())),
        polls_below_tmux=data.get("polls_below_tmux", ""),
    )


def _load_surfaces(manifest: Path, inline: Json | None, base: Port | None) -> list[Surface]:
    """The inherited surfaces, those in surfaces/, and the [surface] table, the oldest first."""
    surfaces: list[Surface] = []
    default_base = None
    if base:
        surfaces += base.surfaces
        default_base = surface_file(base, base.surfaces[-1])
    for path in sorted((manifest.parent / "surfaces").glob("*.toml")):
        surfaces.append(load_surface(path, None, default_base))
    # Where a port extends another, an empty table is only a place to write in, and must not hide
    # a file in surfaces/.
    if inline or (inline is not None and not base):
        surfaces.append(load_surface(manifest, inline, default_base))
    if not surfaces:
        raise InvalidFile(
            f"{manifest}: the port has no surface.",
            "Add a [surface] table, or a file in surfaces/.",
        )
    return sorted(surfaces, key=lambda each: release_order(each.since) or 0)


def _repository(manifest: Path, stated: str) -> str:
    is_relative_path = stated.startswith((".", "~"))
    return str(_beside(manifest, stated)) if is_relative_path else stated


def _path_beside(manifest: Path, relative: str | None) -> Path | None:
    return _beside(manifest, relative) if relative else None


def _beside(manifest: Path, relative: str) -> Path:
    return (manifest.parent / Path(relative).expanduser()).resolve()


def _base_of(manifest: Path, name: str) -> Port:
    """The port that a port.toml's `extends` names."""
    names = [*port_names(), *OWN_SERVERS]
    if name in names:
        return find_port(name)
    other = (manifest.parent / name / "port.toml").resolve()
    if not other.is_file():
        cause = f"{name!r} is no port's name, nor a folder with a port.toml"
        raise invalid_key(manifest, ["extends"], cause, did_you_mean(name, names))
    if "extends" in read_toml(other):
        cause = f"{other} extends a port in turn"
        raise invalid_key(manifest, ["extends"], cause, "Extend that port itself.")
    return load_port(other.parent)


def _extended_install(base: Port, own: Json) -> Json:
    """The base's [install] with the port's own on top, unless they are for different ecosystems."""
    if own.get("ecosystem", base.install["ecosystem"]) != base.install["ecosystem"]:
        return own
    inherited = dict(base.install)
    # These are relative to the port.toml that states them.
    if "module" in inherited:
        inherited["module"] = str(base.folder / inherited["module"])
    for key in inherited.keys() & {"command", "mounts"}:
        inherited[key] = [_absolute_if_in(base.folder, word) for word in inherited[key]]
    return inherited | own


def _absolute_if_in(folder: Path, word: str) -> str:
    """The full path, if the word names something in the folder. Any other word stays as it is."""
    if word and (folder / word).exists():
        return str(folder / word)
    return word


def surface_file(port: Port, surface: Surface) -> Path:
    """The file that states the surface: its own, or a port.toml."""
    if surface.name != INLINE:
        return port.file(f"surfaces/{surface.name}.toml")
    if port.base and not read_toml(port.folder / "port.toml").get("surface"):
        return port.base / "port.toml"
    return port.folder / "port.toml"


@functools.cache
def _bundled_port(folder: Path) -> Port:
    """Only these are loaded once. A user's port may be edited while we run, by `conform adapt`."""
    return load_port(folder)


def surface_for(port: Port, version: str | None) -> Surface:
    """The surface that covers `version`; the newest, if the version says nothing."""
    order = release_order(version or "")
    if order is None:
        return port.surfaces[-1]
    covering = [each for each in port.surfaces if (release_order(each.since) or order) <= order]
    if not covering:
        raise UsageError(
            f"No surface of {port.name} covers {version}: the oldest begins at "
            f"{port.surfaces[0].since}.",
            f"Choose a later release, or add a surface to {port.folder / 'surfaces'}.",
        )
    return covering[-1]


def surface_of_installed(port: Port, version: str) -> Surface:
    """The surface that covers `version`, or else the newest: a checkout may have any version."""
    try:
        return surface_for(port, version)
    except UsageError:
        return surface_for(port, None)
