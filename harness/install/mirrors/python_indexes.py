"""pip's and uv's settings. uv reads none of pip's, yet pip's are the ones that most users have."""

import configparser
import os
import re
from pathlib import Path

from harness.install.job import Job
from harness.install.network import basic_login, inherited, user_config
from harness.support.files import Json, read_toml

_FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
# The variables that hold addresses, and what parts one from the next.
ADDRESS_VARIABLES = {
    "UV_DEFAULT_INDEX": " ",
    "UV_INDEX_URL": " ",
    "UV_INDEX": " ",
    "UV_EXTRA_INDEX_URL": " ",
    "UV_FIND_LINKS": ",",
}
PLAIN_VARIABLES = (
    *("UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_OFFLINE"),
    *("UV_HTTP_TIMEOUT", "UV_HTTP_CONNECT_TIMEOUT", "UV_HTTP_RETRIES"),
)
_ADDRESS_KEYS = ("index-url", "extra-index-url", "find-links")
_PLAIN_KEYS = (
    *("index-strategy", "allow-insecure-host", "native-tls", "system-certs", "offline"),
    *("no-index", "exclude-newer", "no-build", "only-binary"),
)


def users_variables() -> dict[str, str]:
    """uv's variables as the user has them, over those that pip's settings amount to."""
    own = inherited(*ADDRESS_VARIABLES, *PLAIN_VARIABLES, "SSL_CLIENT_CERT")
    translated = _pip_settings()
    if "UV_INDEX_URL" in own:
        translated.pop("UV_DEFAULT_INDEX", None)
    # pip takes the best release from all of its indexes. uv keeps to the first that has any.
    if "UV_INDEX" in translated and "UV_INDEX" not in own:
        translated["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return {**translated, **own}


def configure(job: Job) -> None:
    import tomlkit

    variables = users_variables()
    file = Path(os.environ.get("UV_CONFIG_FILE") or user_config() / "uv/uv.toml")
    settings = read_toml(file) if file.is_file() else {}
    job.network.add_certificates(variables.get("SSL_CERT_FILE", ""))
    job.network.add_proxy("pip's proxy", variables.get("ALL_PROXY", ""))
    job.network.add_proxy(
        "uv's proxy", settings.get("https-proxy") or settings.get("http-proxy", "")
    )
    job.network.relay.client_certificate = variables.get("SSL_CLIENT_CERT")
    insecure = variables.get("UV_INSECURE_HOST", "").split()
    indexes = _Indexes(job, [*insecure, *settings.get("allow-insecure-host", ())])
    for name, value in variables.items():
        if name in PLAIN_VARIABLES:
            job.env[name] = value
        elif separator := ADDRESS_VARIABLES.get(name):
            words = filter(None, value.split(separator))
            job.env[name] = separator.join(indexes.relayed(name, word) for word in words)
    table = indexes.relayed_table(settings)
    table["pip"] = indexes.relayed_table(settings.get("pip", {}))
    job.write_home(".config/uv/uv.toml", tomlkit.dumps(table).encode())


class _Indexes:
    def __init__(self, job: Job, insecure_hosts: list[str]) -> None:
        self._job = job
        self._insecure = {host.rpartition("://")[2] for host in insecure_hosts}

    def relayed(self, setting: str, address: str, name: str = "") -> str:
        """`address` may start with `NAME=`, and `name` is the same from a file."""
        if named := re.fullmatch(r"([\w.-]+)=(.+)", address):
            return f"{named[1]}={self.relayed(setting, named[2], named[1])}"
        variable = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
        user, password = (os.environ.get(f"{variable}_{key}") for key in ("USERNAME", "PASSWORD"))
        login = basic_login(user or "", password or "") if user or password else None
        host = address.partition("://")[2].partition("/")[0].rpartition("@")[2]
        verifies = self._insecure.isdisjoint({host, host.rpartition(":")[0], "*"})
        return self._job.network.mirror(setting, address, login, ("url",), verifies)

    def relayed_table(self, settings: Json) -> Json:
        table = {key: settings[key] for key in _PLAIN_KEYS if key in settings}
        for key in _ADDRESS_KEYS:
            if isinstance(settings.get(key), str):
                table[key] = self.relayed(key, settings[key])
            elif key in settings:
                table[key] = [self.relayed(key, address) for address in settings[key]]
        for index in settings.get("index", ()):
            kept = {
                key: index[key] for key in ("name", "default", "explicit", "format") if key in index
            }
            kept["url"] = self.relayed("uv's index", index.get("url", ""), index.get("name", ""))
            table.setdefault("index", []).append(kept)
        return table


def _pip_settings() -> dict[str, str]:
    on_macos = Path("Library/Application Support/pip/pip.conf")
    files = ["/etc/pip.conf", "/" / on_macos, Path.home() / ".pip/pip.conf"]
    files += [user_config() / "pip/pip.conf", Path.home() / on_macos]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser(strict=False)
    for file in [] if chosen == os.devnull else [*files, chosen]:
        try:
            parser.read(str(file), encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            continue  # pip itself refuses such a file, and says why
    settings = {}
    for key, variable in _FROM_PIP.items():
        value = os.environ.get(f"PIP_{key.upper().replace('-', '_')}", "")
        for section in ("install", "global"):
            for spelling in (key, key.replace("-", "_")):
                value = value or parser.get(section, spelling, fallback="")
        words = value.split()
        if key == "find-links":  # pip passes over a missing folder; uv stops
            words = [word for word in words if "://" in word or os.access(word, os.R_OK)]
        if words:
            settings[variable] = ("," if key == "find-links" else " ").join(words)
    return settings
