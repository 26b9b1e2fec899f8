"""Python environments through uv, with the user's pip and uv index settings."""

import configparser
import json
import os
from pathlib import Path

from harness.install.job import ASK_SECONDS, Job, Word, inherited, user_config

_FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
_OWN = (
    "UV_INDEX*",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_INSECURE_HOST",
    "UV_NATIVE_TLS",
    "UV_SYSTEM_CERTS",
    "UV_OFFLINE",
    "UV_HTTP_*",
    "UV_CONFIG_FILE",
    "SSL_CLIENT_CERT",
)
NEXT_STEP = "Check that the release exists and that PyPI, or your pip or uv index, can be reached."


def configure(job: Job) -> str:
    """Give the job the user's index settings, and give the path of uv."""
    from uv import find_uv_bin

    own = inherited(*_OWN)
    translated = pip_settings()
    if "UV_INDEX_URL" in own:
        translated.pop("UV_DEFAULT_INDEX", None)
    job.env = {**translated, **job.env, **own, "UV_PYTHON_DOWNLOADS": "never"}
    job.lend(user_config() / "uv/uv.toml", ".config/uv/uv.toml")
    job.lend(Path.home() / ".netrc", ".netrc")
    return str(find_uv_bin())


def pip_settings() -> dict[str, str]:
    """uv reads none of pip's settings, yet pip's are the ones that most users have."""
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


class Environment:
    """A new virtual environment in the job's folder."""

    def __init__(self, job: Job, base: Word) -> None:
        self.job = job
        self.uv = configure(job)
        self.python = job.folder / "bin/python"
        create: list[Word] = [self.uv, "venv", "--no-project", "--python", base, job.folder]
        job.run("making an environment", create, seconds=ASK_SECONDS)

    def install(self, *arguments: Word) -> None:
        command: list[Word] = [self.uv, "pip", "install", "--python", self.python]
        self.job.run(
            "installing packages", [*command, "--compile-bytecode", *arguments], next_step=NEXT_STEP
        )

    def versions(self) -> dict[str, str]:
        command: list[Word] = [self.uv, "pip", "list", "--python", self.python, "--format=json"]
        listing = json.loads(self.job.run("listing packages", command, seconds=ASK_SECONDS))
        return {package["name"]: package["version"] for package in listing}
