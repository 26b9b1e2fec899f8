"""pip's and uv's settings. uv reads none of pip's, yet pip's are the ones that most users have."""

import configparser
import os
import re
from pathlib import Path

from harness.install.job import Job
from harness.install.network import basic_login, user_config, variables_from_user
from harness.support.files import Json, read_toml

# The variable of uv's that does the job of each setting of pip's.
_FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
# The variables that hold addresses, each with the separator between two addresses.
ADDRESS_VARIABLES = {
    "UV_DEFAULT_INDEX": " ",
    "UV_INDEX_URL": " ",
    "UV_INDEX": " ",
    "UV_EXTRA_INDEX_URL": " ",
    "UV_FIND_LINKS": ",",
}
# These hold no login or index, so a build gets them as they are.
PLAIN_VARIABLES = (
    *("UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_OFFLINE"),
    *("UV_HTTP_TIMEOUT", "UV_HTTP_CONNECT_TIMEOUT", "UV_HTTP_RETRIES"),
)
# The same two kinds of setting, as keys of uv.toml.
_ADDRESS_KEYS = ("index-url", "extra-index-url", "find-links")
_PLAIN_KEYS = (
    *("index-strategy", "allow-insecure-host", "native-tls", "system-certs", "offline"),
    *("no-index", "exclude-newer", "no-build", "only-binary"),
)
_PLAIN_INDEX_KEYS = ("name", "default", "explicit", "format")


def users_variables() -> dict[str, str]:
    """uv's variables as the user has them, over those that pip's settings amount to."""
    own = variables_from_user(*ADDRESS_VARIABLES, *PLAIN_VARIABLES, "SSL_CLIENT_CERT")
    translated = _pip_settings()
    if "UV_INDEX_URL" in own:
        translated.pop("UV_DEFAULT_INDEX", None)
    # pip takes the best release from all of its indexes. uv keeps to the first that has any.
    if "UV_INDEX" in translated and "UV_INDEX" not in own:
        translated["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return {**translated, **own}


def configure(job: Job) -> None:
    """Set the job's variables for uv, and write its own uv.toml."""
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
            relayed = [indexes.relayed(name, word) for word in value.split(separator) if word]
            job.env[name] = separator.join(relayed)
    table = indexes.relayed_table(settings)
    table["pip"] = indexes.relayed_table(settings.get("pip", {}))
    job.write_home(".config/uv/uv.toml", tomlkit.dumps(table).encode())


class _Indexes:
    """Puts the relay's addresses in the place of the user's indexes, for one job."""

    def __init__(self, job: Job, insecure_hosts: list[str]) -> None:
        self._job = job
        self._insecure = {host.rpartition("://")[2] for host in insecure_hosts}

    def relayed(self, setting: str, address: str, name: str = "") -> str:
        """The relay's address for one index.

        An index's name says which variables hold its login. In a variable it is written as
        NAME=ADDRESS, and for one from uv.toml it is `name`.
        """
        if named := re.fullmatch(r"([\w.-]+)=(.+)", address):
            return f"{named[1]}={self.relayed(setting, named[2], named[1])}"
        variable = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
        user = os.environ.get(f"{variable}_USERNAME", "")
        password = os.environ.get(f"{variable}_PASSWORD", "")
        login = basic_login(user, password) if user or password else None
        # Not with urlsplit, which raises on a malformed address. `mirror` explains that better.
        login_and_host = address.partition("://")[2].partition("/")[0]
        host = login_and_host.rpartition("@")[2]
        verifies = self._insecure.isdisjoint({host, host.rpartition(":")[0], "*"})
        return self._job.network.mirror(setting, address, login, ("url",), verifies)

    def relayed_table(self, settings: Json) -> Json:
        """A table of uv.toml as a build may have it."""
        table = {key: settings[key] for key in _PLAIN_KEYS if key in settings}
        for key in _ADDRESS_KEYS:
            if isinstance(settings.get(key), str):
                table[key] = self.relayed(key, settings[key])
            elif key in settings:
                table[key] = [self.relayed(key, address) for address in settings[key]]
        for index in settings.get("index", ()):
            kept = {key: index[key] for key in _PLAIN_INDEX_KEYS if key in index}
            kept["url"] = self.relayed("uv's index", index.get("url", ""), index.get("name", ""))
            table.setdefault("index", []).append(kept)
        return table


def _pip_settings() -> dict[str, str]:
    """pip's settings, as the variables of uv's that do the same."""
    files = _read_pip_files()
    settings = {}
    for key, variable in _FROM_PIP.items():
        words = _pip_value(files, key).split()
        separator = " "
        if key == "find-links":
            separator = ","
            # pip passes over a missing folder, and uv stops at one.
            words = [word for word in words if "://" in word or os.access(word, os.R_OK)]
        if words:
            settings[variable] = separator.join(words)
    return settings


def _read_pip_files() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:  # pip then reads no file at all
        return parser
    on_macos = Path("Library/Application Support/pip/pip.conf")
    # A later file outranks an earlier one.
    for file in (
        "/etc/pip.conf",
        "/" / on_macos,
        Path.home() / ".pip/pip.conf",
        user_config() / "pip/pip.conf",
        Path.home() / on_macos,
        chosen,
    ):
        try:
            parser.read(str(file), encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            continue  # pip itself refuses such a file, and says why
    return parser


def _pip_value(files: configparser.RawConfigParser, key: str) -> str:
    """The setting from its variable, or else from [install], or else from [global]."""
    with_underscores = key.replace("-", "_")
    if value := os.environ.get(f"PIP_{with_underscores.upper()}"):
        return value
    for section in ("install", "global"):
        for spelling in (key, with_underscores):
            if value := files.get(section, spelling, fallback=""):
                return value
    return ""
