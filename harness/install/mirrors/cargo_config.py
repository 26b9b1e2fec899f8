"""cargo's settings: its sources and registries, with their tokens, and how to reach them."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.install.job import Job
from harness.install.network import variables_from_user
from harness.support.files import Json, read_toml
from harness.support.secrets import without_login

# These settings hold no address or login, so a build gets them as they are.
_PLAIN_VARIABLES = (
    "CARGO_NET_*",
    "CARGO_HTTP_TIMEOUT",
    "CARGO_HTTP_MULTIPLEXING",
    "CARGO_HTTP_CHECK_REVOKE",
    "CARGO_HTTP_LOW_SPEED_LIMIT",
    "CARGO_HTTP_SSL_VERSION",
    "CARGO_REGISTRIES_CRATES_IO_PROTOCOL",
)
_PLAIN_HTTP = ("timeout", "multiplexing", "check-revoke", "low-speed-limit", "ssl-version")
# A registry that wants a token must see cargo offer one. The relay puts the real one in its place.
_NO_TOKEN = "relayed"


@dataclass(frozen=True)
class _CargoRegistry:
    """One of the user's registries, from their settings, credentials and variables together."""

    name: str
    index: str
    token: str


def configure(job: Job, lock: str = "") -> None:
    """Write the job's own config.toml. `lock` is the text of the checkout's Cargo.lock."""
    import tomlkit

    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = _read(cargo_home, "config")
    http = settings.get("http", {})
    job.network.add_certificates(http.get("cainfo", ""))
    proxy = os.environ.get("CARGO_HTTP_PROXY") or http.get("proxy", "")
    job.network.add_proxy("cargo's proxy", proxy)
    job.env |= variables_from_user(*_PLAIN_VARIABLES)

    users_registries = _registries(settings, _read(cargo_home, "credentials"))
    tokens = {registry.index: registry.token for registry in users_registries}
    sources = {}
    for name, source in settings.get("source", {}).items():
        sources[name] = _relayed_source(job, source, tokens, cargo_home)
    registries = {}
    for registry in users_registries:
        name = registry.name
        index = without_login(registry.index)
        relayed = _relayed(job, registry.index, registry.token)
        if index in lock:  # the lock knows it by that address, so only a replacement will do
            registries[name] = {"index": index}
            sources[f"{name}-itself"] = {"registry": index, "replace-with": f"{name}-relayed"}
            name = f"{name}-relayed"
        registries[name] = {"index": relayed, "token": _NO_TOKEN}

    config = {
        "source": sources,
        "registries": registries,
        "registry": {"global-credential-providers": ["cargo:token"]},
        "http": {key: http[key] for key in _PLAIN_HTTP if key in http},
        "net": {key: value for key, value in settings.get("net", {}).items() if key != "ssh"},
    }
    job.write_home(".cargo/config.toml", tomlkit.dumps(config).encode())


def _relayed_source(job: Job, source: Json, tokens: dict[str, str], cargo_home: Path) -> Json:
    """One [source.NAME] table as a build may have it. `tokens` has the token of each index."""
    relayed = {}
    is_replaced = "replace-with" in source
    if is_replaced:
        relayed["replace-with"] = source["replace-with"]
    if "registry" in source:
        index = source["registry"]
        if is_replaced:  # its address only names it, and is never asked
            relayed["registry"] = without_login(index)
        else:
            relayed["registry"] = _relayed(job, index, tokens.get(index, ""))
    for key in ("directory", "local-registry"):
        if key in source:  # cargo takes a relative path from the folder above its own
            relayed[key] = job.network.mirror(key, str(cargo_home.parent / source[key]))
    return relayed


def _read(folder: Path, name: str) -> Json:
    """NAME.toml, or else NAME, which cargo also accepts."""
    for file in (folder / f"{name}.toml", folder / name):
        if file.is_file():
            return read_toml(file)
    return {}


def _registries(settings: Json, credentials: Json) -> list[_CargoRegistry]:
    registries: dict[str, dict[str, str]] = {}
    for file in (settings, credentials):
        for name, table in file.get("registries", {}).items():
            registries.setdefault(name, {}).update(table)
    # A variable such as CARGO_REGISTRIES_MY_TEAM_TOKEN outranks the files.
    spellings = {name.upper().replace("-", "_"): name for name in registries}
    for variable, value in variables_from_user("CARGO_REGISTRIES_*").items():
        name, _, key = variable.removeprefix("CARGO_REGISTRIES_").rpartition("_")
        name = spellings.get(name, name.lower().replace("_", "-"))
        registries.setdefault(name, {})[key.lower()] = value
    found = []
    for name, table in registries.items():
        if "index" in table:
            found.append(_CargoRegistry(name, table["index"], table.get("token", "")))
    return found


def _relayed(job: Job, index: str, token: str) -> str:
    address = index.removeprefix("sparse+")
    login = {"Authorization": token} if token else None
    relayed = job.network.mirror("cargo's registry", address, login, link_keys=("dl", "api"))
    if index.startswith("sparse+"):
        return f"sparse+{relayed}"
    return relayed
