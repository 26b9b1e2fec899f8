"""All that goes into an image, and nothing else: its hash is the image's tag."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from harness.install import certificates
from harness.install.archives import all_archives, users_pins
from harness.install.cache import digest
from harness.install.checkout import Source, read_folder
from harness.install.checkout_files import walk
from harness.install.download import MIRROR_VARIABLE, mirror, mirror_folder
from harness.install.installer import oldest_toolchain
from harness.install.mirrors import python_indexes
from harness.install.network import users_proxies, variables_from_user
from harness.install.packages import release_lock
from harness.model.ports import Port, Target
from harness.sandbox.docker_inside import (
    ARCHIVES,
    CERTIFICATES,
    CHECKOUT,
    LIBRARIES,
    PACKAGE_FILE,
    PINS_TEXT_VARIABLE,
    REPOSITORY_VARIABLE,
)
from harness.support import secrets
from harness.support.files import Json, read_text, write_atomic
from harness.support.paths import DATA, PACKAGE

_MIRRORS = (
    *("CONFORM_CONDA_CHANNEL", "npm_config_registry", "NPM_CONFIG_REGISTRY", "JULIA_PKG_SERVER"),
    *("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE"),
    *("npm_config_offline", "NPM_CONFIG_OFFLINE", "CARGO_NET_OFFLINE", "JULIA_PKG_OFFLINE"),
)
_LONGEST_LABEL = 60  # a tag holds 128 characters, and the hash follows the label


@dataclass(frozen=True)
class Context:
    """The build context of one stage of the Dockerfile. Equal contexts give equal images."""

    stage: str  # of the Dockerfile
    label: str  # starts the tag
    arguments: dict[str, str]
    files: dict[str, bytes]
    sources: dict[str, Source] = field(default_factory=dict)  # by the folder they are copied to
    downloads: dict[str, Path] = field(default_factory=dict)  # archives, by where they go

    def digest(self, base: str) -> str:
        """The hash that ends the image's tag. `base` is the base image's id."""
        sources = {place: source.fingerprint for place, source in self.sources.items()}
        # Hashing 300 MB at every run would be slow, and the build checks the archives' hashes.
        times = {place: file.stat().st_mtime_ns for place, file in self.downloads.items()}
        return digest(base, self.stage, self.arguments, sorted(self.files.items()), sources, times)

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_atomic(folder / name, content)
        for place, source in self.sources.items():
            source.copy_to(folder / place)
        for place, file in self.downloads.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / place)


def private_arguments(port: Port) -> dict[str, str]:
    """The build arguments that hold the user's proxies and mirrors.

    Docker keeps the proxy arguments, and no others, out of an image and its history. Nothing here
    speaks FTP, so the mirrors travel in that one, as a script that the Dockerfile runs.
    """
    settings = variables_from_user(*_MIRRORS)
    for name, value in python_indexes.users_variables().items():
        if name in (*python_indexes.ADDRESS_VARIABLES, *python_indexes.PLAIN_VARIABLES):
            settings[name] = value
    settings.pop("UV_FIND_LINKS", None)  # as a rule it names folders, which a build does not see
    if index := settings.get("UV_INDEX_URL") or settings.get("UV_DEFAULT_INDEX"):
        settings["PIP_INDEX_URL"] = index
    if mirror() and not mirror_folder():
        settings[MIRROR_VARIABLE] = mirror()
    if pins := users_pins():
        settings[PINS_TEXT_VARIABLE] = read_text(pins)
    for name, value in settings.items():
        secrets.remember_setting(name, value)
    secrets.remember_login("repository", port.repository)
    settings[REPOSITORY_VARIABLE] = port.repository
    return {**users_proxies(), "ftp_proxy": f"conform:{os.fsdecode(_as_script(settings))}"}


def contexts(
    tools: Context,
    target: Target,
    source: Source | None,
    libraries: list[Source],
    tmux: str | Path,
    *,
    mounted: bool,
) -> list[Context]:
    """The stages to build in turn. A `mounted` server is not installed in the image.

    `tmux` is a version, or the path of a program to copy in.
    """
    port = target.port
    if mounted:
        name = "server"
        install = {"ecosystem": "server"}
    else:
        name = re.sub(r"[^A-Za-z0-9]+", "-", port.name).strip("-") or "port"
        install = dict(port.install)
    ecosystem = install["ecosystem"]
    folder = f"ports/{name}"

    # Each stage starts from what the stage before it has, so that it reuses that one's layers.
    stages = [tools]
    arguments = dict(tools.arguments)
    files = tools.files | _archive_settings()
    downloads = _supplied_archives(ecosystem)
    sources: dict[str, Source] = {}

    if ecosystem == "bundled":
        module = (target.source or port.folder / install["module"]).resolve()
        install["module"] = module.name
        sources[f"{folder}/{module.name}"] = read_folder(module)
    elif not mounted:
        release = target.version or port.version
        arguments["ECOSYSTEM"] = ecosystem
        if not source and (oldest := oldest_toolchain(install, release)):
            arguments["TOOLCHAIN"] = oldest
        label = f"{ecosystem}.tools"
        stages.append(Context("toolchain", label, dict(arguments), dict(files), {}, downloads))

        # The rest is added after that stage, so that all releases and checkouts share it.
        if source:
            arguments["VERSION"] = target.version or ""
        else:
            arguments["VERSION"] = release
        sources = _users_code(folder, source, libraries)
        lock = release_lock(port, release)
        if lock.is_file():
            files[f"{folder}/locks/{lock.name}"] = lock.read_bytes()

    files[f"{folder}/port.toml"] = _manifest(port, install, mounted=mounted)
    arguments["PORT"] = name
    if isinstance(tmux, Path):
        files["tmux/tmux"] = tmux.read_bytes()
        arguments["TMUX_VERSION"] = "own"
    else:
        arguments["TMUX_VERSION"] = tmux
    stages.append(Context("port", name[:_LONGEST_LABEL], arguments, files, sources, downloads))
    return stages


def _users_code(folder: str, source: Source | None, libraries: list[Source]) -> dict[str, Source]:
    """What --from and --with name, by the places where docker_inside.py looks for it."""
    sources = {}
    if source:
        place = CHECKOUT if source.files else PACKAGE_FILE
        sources[f"{folder}/{place}"] = source
    for number, library in enumerate(libraries):
        sources[f"{folder}/{LIBRARIES}/{number}"] = library
    return sources


def _manifest(port: Port, install: Json, *, mounted: bool) -> bytes:
    """A port.toml with only what installing needs, so that a new adapter builds no new image."""
    import tomlkit

    manifest: dict[str, object] = {"install": install}
    if not mounted:
        manifest["name"] = port.name
        manifest["repository"] = secrets.without_login(port.repository)
        manifest["version"] = port.version
    return tomlkit.dumps(manifest).encode()


def _archive_settings() -> dict[str, bytes]:
    """The files that tell a build of the user's pins, and of their folder of archives."""
    files = {}
    if pins := users_pins():
        # Only their hash, for the image's tag. Their addresses come with the private arguments.
        files["archives/pins.sha256"] = digest(read_text(pins)).encode()
    if mirror_folder():
        files["archives/settings"] = _as_script({MIRROR_VARIABLE: f"{ARCHIVES}/supplied"})
    return files


def _supplied_archives(ecosystem: str) -> dict[str, Path]:
    """What a build may need from the user's folder of archives, which it cannot see itself."""
    folder = mirror_folder()
    if not folder:
        return {}
    wanted = []
    for archive in all_archives():
        if archive.name == ecosystem or archive.name.startswith("tmux-"):
            wanted.append(folder / archive.file)
    if ecosystem == "binary":
        for listing in sorted(folder.glob("*.sha256")):
            wanted += [listing, listing.with_suffix("")]
    return {f"archives/supplied/{file.name}": file for file in wanted if file.is_file()}


def _as_script(settings: dict[str, str]) -> bytes:
    lines = [f"{name}={shlex.quote(value)}\n" for name, value in sorted(settings.items())]
    return os.fsencode("".join(lines))


def tools_context(base: str, owner: str) -> Context:
    """The first stage, which every port shares: our installers and the user's certificates."""
    files = {"Dockerfile": (DATA / "Dockerfile").read_bytes()}
    bundle_for_python = python_indexes.users_variables().get("SSL_CERT_FILE", "")
    if trusted := certificates.trusted([bundle_for_python]):
        files["network/ca.pem"] = trusted.encode()
        settings = dict.fromkeys(certificates.VARIABLES, str(CERTIFICATES))
        files["network/settings"] = _as_script(settings)
    for file in _installer_files():
        files[f"harness/{file.relative_to(PACKAGE)}"] = file.read_bytes()
    return Context("tools", "shared.tools", {"BASE_IMAGE": base, "OWNER": owner}, files)


def _installer_files() -> list[Path]:
    """The files of the harness that .dockerignore lets into an image."""
    files = []
    for rule in read_text(DATA / ".dockerignore").splitlines():
        if not rule.startswith("!harness/"):
            continue
        path = PACKAGE / rule.removeprefix("!harness/")
        if path.is_dir():
            files += [path / name for name in walk(path)]
        else:
            files.append(path)
    return files
