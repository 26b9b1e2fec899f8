"""cargo's settings: its sources and registries, with their tokens, and how to reach them."""

import os
from pathlib import Path

from harness.install.job import Job
from harness.install.network import inherited
from harness.support.files import Json, read_toml
from harness.support.secrets import without_login

_PLAIN_VARIABLES = (
    *("CARGO_NET_*", "CARGO_HTTP_TIMEOUT", "CARGO_HTTP_MULTIPLEXING", "CARGO_HTTP_CHECK_REVOKE"),
    *(
        "CARGO_HTTP_LOW_SPEED_LIMIT",
        "CARGO_HTTP_SSL_VERSION",
        "CARGO_REGISTRIES_CRATES_IO_PROTOCOL",
    ),
)
_PLAIN_HTTP = ("timeout", "multiplexing", "check-revoke", "low-speed-limit", "ssl-version")
# A registry that wants a token must see cargo offer one. The relay puts the real one in its place.
_NO_TOKEN = "relayed"


def configure(job: Job, lock: str = "") -> None:
    """`lock` is the text of the checkout's Cargo.lock."""
    import tomlkit

    theirs = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = _read(theirs, "config")
    http = settings.get("http", {})
    job.network.add_certificates(http.get("cainfo", ""))
    job.network.add_proxy(
        "cargo's proxy", os.environ.get("CARGO_HTTP_PROXY") or http.get("proxy", "")
    )
    job.env |= inherited(*_PLAIN_VARIABLES)
    users_registries = _registries(settings, _read(theirs, "credentials"))
    tokens = {each["index"]: each.get("token", "") for each in users_registries.values()}
    sources, registries = {}, {}
    for name, source in settings.get("source", {}).items():
        sources[name] = {key: source[key] for key in ("replace-with",) if key in source}
        if "registry" in source:
            index = source["registry"]
            # A source that is replaced is only named by its address, and never asked.
            is_replaced = "replace-with" in source
            sources[name]["registry"] = (
                without_login(index) if is_replaced else _relayed(job, index, tokens.get(index, ""))
            )
        for key in source.keys() & {"directory", "local-registry"}:
            sources[name][key] = job.network.mirror(key, str(theirs.parent / source[key]))
    for name, registry in users_registries.items():
        index = without_login(registry["index"])
        relayed = _relayed(job, registry["index"], registry.get("token", ""))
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


def _read(folder: Path, name: str) -> Json:
    for file in (folder / f"{name}.toml", folder / name):
        if file.is_file():
            return read_toml(file)
    return {}


def _registries(settings: Json, credentials: Json) -> dict[str, dict[str, str]]:
    """Each one's `index`, and perhaps its `token`."""
    registries: dict[str, dict[str, str]] = {}
    for file in (settings, credentials):
        for name, table in file.get("registries", {}).items():
            registries.setdefault(name, {}).update(table)
    spellings = {name.upper().replace("-", "_"): name for name in registries}
    for variable, value in inherited("CARGO_REGISTRIES_*").items():
        name, _, key = variable.removeprefix("CARGO_REGISTRIES_").rpartition("_")
        name = spellings.get(name, name.lower().replace("_", "-"))
        registries.setdefault(name, {})[key.lower()] = value
    return {name: table for name, table in registries.items() if "index" in table}


def _relayed(job: Job, index: str, token: str) -> str:
    address = index.removeprefix("sparse+")
    login = {"Authorization": token} if token else None
    relayed = job.network.mirror("cargo's registry", address, login, ("dl", "api"))
    return relayed if address == index else f"sparse+{relayed}"
