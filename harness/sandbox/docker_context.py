"""All that goes into an image, and nothing else: its hash is the image's tag."""

import contextlib
import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness.install import programs
from harness.install.archives import PINS_VARIABLE, all_archives, users_pins
from harness.install.cache import digest
from harness.install.checkout import Source, read_folder, walk
from harness.install.download import MIRROR_VARIABLE, mirror, mirror_folder
from harness.install.installer import oldest_toolchain
from harness.install.job import PROXIES, inherited
from harness.install.ports import release_lock
from harness.install.uv import pip_settings
from harness.model.ports import Target
from harness.sandbox.docker_inside import ARCHIVES, CERTIFICATES, CHECKOUT, PACKAGE_FILE
from harness.support.errors import InvalidFile, UsageError
from harness.support.files import read_text, write_atomic
from harness.support.paths import DATA, PACKAGE
from harness.support.progress import Progress

_CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CA_USERS = (*_CA_FILES, "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_MACOS_KEYCHAINS = (
    "/Library/Keychains/System.keychain",
    "/System/Library/Keychains/SystemRootCertificates.keychain",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_MIRRORS = (
    *("CONFORM_CONDA_CHANNEL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "GOPROXY"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "JULIA_PKG_SERVER"),
    *("npm_config_offline", "NPM_CONFIG_OFFLINE", "CARGO_NET_OFFLINE", "JULIA_PKG_OFFLINE"),
)
# A user name or password, a query, or a conda token.
_CREDENTIAL = re.compile(r"[@?]|/t/")


@dataclass(frozen=True)
class Context:
    stage: str  # of the Dockerfile
    label: str  # starts the tag
    arguments: dict[str, str]
    files: dict[str, bytes]
    sources: dict[str, Source] = field(default_factory=dict)  # by the folder they are copied to

    def digest(self, base: str) -> str:
        """`base` is the base image's id."""
        sources = {place: source.fingerprint for place, source in self.sources.items()}
        return digest(base, self.stage, self.arguments, sorted(self.files.items()), sources)

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_atomic(folder / name, content)
        for place, source in self.sources.items():
            source.copy_to(folder / place)


def proxies() -> dict[str, str]:
    """As build arguments. Docker keeps these, and no others, out of an image and its history."""
    return inherited(*PROXIES, *map(str.upper, PROXIES))


def contexts(
    tools: Context, target: Target, source: Source | None, tmux: str | Path, *, mounted: bool
) -> list[Context]:
    """The stages to build in turn. A `mounted` server is not installed in the image.

    `tmux` is a version, or the path of a program to copy in.
    """
    import tomlkit

    port, stages = target.port, [tools]
    name = "server" if mounted else re.sub(r"[^A-Za-z0-9]+", "-", port.name).strip("-") or "port"
    folder = f"ports/{name}"
    install = {"ecosystem": "server"} if mounted else dict(port.install)
    archive_files, sources = _archives(install["ecosystem"])
    arguments, files = dict(tools.arguments), {**tools.files, **archive_files}
    release = target.version or port.version
    if install["ecosystem"] == "bundled":
        module = (target.source or port.folder / install["module"]).resolve()
        install["module"] = module.name
        sources[f"{folder}/{module.name}"] = read_folder(module)
    elif not mounted:
        arguments["ECOSYSTEM"] = ecosystem = install["ecosystem"]
        if oldest := None if source else oldest_toolchain(install, release):
            arguments["TOOLCHAIN"] = oldest
        shared = (dict(arguments), dict(files), dict(sources))
        stages.append(Context("toolchain", f"{ecosystem}.tools", *shared))
        arguments["VERSION"] = (target.version or "") if source else release
        lock = release_lock(port, release)
        if source:
            sources[f"{folder}/{CHECKOUT if source.files else PACKAGE_FILE}"] = source
        elif lock.is_file():
            files[f"{folder}/locks/{lock.name}"] = lock.read_bytes()
    manifest: dict[str, object] = {"install": install}
    if not mounted:
        manifest |= {"name": port.name, "repository": port.repository, "version": port.version}
    files[f"{folder}/port.toml"] = tomlkit.dumps(manifest).encode()
    if isinstance(tmux, Path):
        files["tmux/tmux"] = tmux.read_bytes()
    arguments |= {"PORT": name, "TMUX_VERSION": "own" if isinstance(tmux, Path) else tmux}
    return [*stages, Context("port", name[:60], arguments, files, sources)]


def _archives(ecosystem: str) -> tuple[dict[str, bytes], dict[str, Source]]:
    """The user's pins and mirror for archives, as files and sources under archives/."""
    files, sources, settings = {}, {}, {}
    if pins := users_pins():
        files["archives/pins.toml"] = read_text(pins).encode()
        settings[PINS_VARIABLE] = f"{ARCHIVES}/pins.toml"
    if folder := mirror_folder():
        # A build sees no folder of ours, so what it may need from this one goes with it.
        settings[MIRROR_VARIABLE] = f"{ARCHIVES}/supplied"
        if supplied := _supplied(folder, ecosystem):
            # Hashing 300 MB at every run would be slow, and the build checks the hashes.
            marks = [(file.name, file.stat().st_mtime_ns) for file in supplied]
            names = [file.name for file in supplied]
            sources["archives/supplied"] = Source(folder, names, digest(marks))
    elif mirror() and _CREDENTIAL.search(mirror()):
        raise UsageError(
            f"{MIRROR_VARIABLE} holds a credential, which would stay in an image.",
            "Download the files to a folder, and name that instead.",
        )
    elif mirror():
        settings[MIRROR_VARIABLE] = mirror()
    if settings:
        files["archives/settings"] = _as_script(settings)
    return files, sources


def _supplied(folder: Path, ecosystem: str) -> list[Path]:
    wanted = []
    for archive in all_archives():
        if archive.name == ecosystem or archive.name.startswith("tmux-"):
            wanted.append(folder / archive.file)
    if ecosystem == "binary":
        for listing in sorted(folder.glob("*.sha256")):
            wanted += [listing, listing.with_suffix("")]
    return [file for file in wanted if file.is_file()]


def _as_script(settings: dict[str, str]) -> bytes:
    lines = [f"{name}={shlex.quote(value)}\n" for name, value in sorted(settings.items())]
    return os.fsencode("".join(lines))


def tools_context(base: str, owner: str, progress: Progress) -> Context:
    files = {"Dockerfile": (DATA / "Dockerfile").read_bytes(), **_network(progress)}
    for rule in read_text(DATA / ".dockerignore").splitlines():
        if rule.startswith("!harness/"):
            path = PACKAGE / rule.removeprefix("!harness/")
            for file in [path / name for name in walk(path)] or [path]:
                files[f"harness/{file.relative_to(PACKAGE)}"] = file.read_bytes()
    return Context("tools", "shared.tools", {"BASE_IMAGE": base, "OWNER": owner}, files)


def _network(progress: Progress) -> dict[str, bytes]:
    """The user's certificates and mirrors. They stay in a layer, so no secret may be among them."""
    pip = pip_settings()
    settings = {}
    indexes = {name: value for name, value in pip.items() if name in _MIRRORS}
    for name, value in {**indexes, **inherited(*_MIRRORS)}.items():
        if _CREDENTIAL.search(value):
            progress(f"note: the mirror for {name} holds a credential, so images do without it.")
        else:
            settings[name] = value
    if index := settings.get("UV_INDEX_URL") or settings.get("UV_DEFAULT_INDEX"):
        settings["PIP_INDEX_URL"] = index
    files = {}
    named = [*inherited(*_CA_USERS).values(), pip.get("SSL_CERT_FILE", "")]
    if certificates := _certificates([Path(name) for name in named if name]):
        files["network/ca.pem"] = certificates.encode()
        settings |= dict.fromkeys(_CA_USERS, str(CERTIFICATES))
    return {**files, "network/settings": _as_script(settings)}


def _certificates(named: list[Path]) -> str:
    """Only certificates, since a bundle may also hold a private key."""
    bundles = {*named, *map(Path, _SYSTEM_BUNDLES)}
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        bundles |= set(Path(folder).glob("*.[0-9]"))  # the names that OpenSSL looks for
    found: set[str] = set()
    for bundle in bundles:
        with contextlib.suppress(InvalidFile):  # OpenSSL too passes over a missing one
            found |= set(_CERTIFICATE.findall(read_text(bundle)))
    if sys.platform == "darwin":  # it keeps its authorities in no file
        listing = programs.ask("security", "find-certificate", "-a", "-p", *_MACOS_KEYCHAINS)
        found |= set(_CERTIFICATE.findall(listing))
    return "".join(f"{certificate}\n" for certificate in sorted(found))
