"""The Python projects in a checkout and in its libraries, and what they need."""

import importlib.metadata
import re
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.install.installer import InstallRequest, read_manifest
from harness.install.job import Word
from harness.support.files import write_atomic


def server_in(request: InstallRequest) -> Path:
    """The package file, or the folder of the server's pyproject.toml."""
    if file := request.package_file(".whl", ".tar.gz", ".zip"):
        return file
    name = canonicalize_name(request.package)
    return request.manifest("pyproject.toml", lambda path: _name_in(path) == name).parent


def of_libraries(request: InstallRequest) -> dict[str, Path]:
    """The folder of each project in the checkouts of --with, by its name, topmost first."""
    projects: dict[str, Path] = {}
    for library in request.libraries:
        for pattern in ("pyproject.toml", "setup.cfg", "setup.py"):
            for manifest in library.files(pattern):
                if name := _name_in(manifest):
                    projects.setdefault(name, manifest.parent)
    projects.pop(canonicalize_name(request.package), None)
    return projects


def _name_in(manifest: Path) -> str:
    """The name of the project that the file declares, or the empty string."""
    if name := read_manifest(manifest).get("project", {}).get("name"):
        return canonicalize_name(str(name))
    # This finds it in Poetry's table, a setup.cfg or a setup.py. uv explains a broken file.
    text = manifest.read_text(errors="replace")
    found = re.search(r"""(?:^|setup\()\s*name\s*=\s*["']?([\w.-]+)""", text, re.MULTILINE)
    return canonicalize_name(found[1]) if found else ""


def next_to_install(
    request: InstallRequest,
    projects: dict[str, Path],
    requirements: list[Requirement],
    done: dict[str, Path],
) -> str | None:
    """The name of the next of `projects` to install, or None if those in `done` are enough."""
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        if name in projects and name not in done:
            return name
    # A package from the index may need a checkout that we have taken nothing from so far.
    for library in request.libraries:
        if any(folder.is_relative_to(library.copy) for folder in done.values()):
            continue
        for topmost, folder in projects.items():
            if folder.is_relative_to(library.copy):
                return topmost
    return None


def needs_of(
    library: importlib.metadata.Distribution, asked: list[Requirement], python: str
) -> list[Requirement]:
    """The library's requirements on that Python, with those of the extras that `asked` names."""
    extras = {""}  # the empty one stands for the requirements that need no extra
    for requirement in asked:
        if canonicalize_name(requirement.name) == canonicalize_name(library.name):
            extras |= requirement.extras
    versions = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    needs = []
    for requirement in map(Requirement, library.requires or ()):
        marker = requirement.marker
        requirement.marker = None  # it is decided here, since uv would not know the extras
        if marker is None or any(marker.evaluate({**versions, "extra": each}) for each in extras):
            needs.append(requirement)
    return needs


def check_sources(request: InstallRequest, server: Word, libraries: dict[str, Path]) -> bool:
    """Whether the server takes a dependency from a path or an address, and not from an index.

    One from outside the checkout is refused, unless --with gives it.
    """
    if not isinstance(server, Path) or not server.is_dir():
        return False
    assert request.source is not None
    requirements = _stated_requirements(server / "pyproject.toml")
    has_own_sources = False
    for name, requirement in requirements.items():
        if requirement.url and name not in libraries:
            has_own_sources = True
            if requirement.url.startswith("file:///"):
                path = unquote(requirement.url.removeprefix("file://"))
                request.require_inside(server / "pyproject.toml", name, path)
    for folder in (server, *server.parents):  # a workspace's sources are those of its members too
        manifest = folder / "pyproject.toml"
        if not folder.is_relative_to(request.source):
            break
        sources = read_manifest(manifest).get("tool", {}).get("uv", {}).get("sources", {})
        for key, source in sources.items():
            name = canonicalize_name(key)
            if name in libraries:
                _remove_source(manifest, key)
            elif name in requirements:
                has_own_sources = True
                choices = source if isinstance(source, list) else [source]
                for choice in choices:
                    request.require_inside(manifest, name, choice.get("path", "."))
    return has_own_sources


def _stated_requirements(manifest: Path) -> dict[str, Requirement]:
    content = read_manifest(manifest)
    texts = list(content.get("project", {}).get("dependencies", ()))
    texts += content.get("build-system", {}).get("requires", ())
    requirements = {}
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue  # uv says what is wrong with it
        requirements[str(canonicalize_name(requirement.name))] = requirement
    return requirements


def _remove_source(manifest: Path, key: str) -> None:
    import tomlkit

    content = read_manifest(manifest)
    del content["tool"]["uv"]["sources"][key]
    write_atomic(manifest, tomlkit.dumps(content))
