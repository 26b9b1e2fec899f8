"""npm's settings, from .npmrc and the environment. Bun reads the same file."""

import base64
import os
import re
from pathlib import Path

from harness.install.job import Job
from harness.install.network import basic_login, inherited
from harness.support.files import read_text
from harness.support.secrets import without_login

_PLAIN = re.compile(
    r"offline|prefer-offline|strict-ssl|fetch-[a-z-]+|maxsockets|legacy-peer-deps|ignore-scripts"
)


def configure(job: Job) -> None:
    settings = _users_settings()
    job.network.add_certificates(settings.get("cafile", ""))
    proxy = settings.get("https-proxy") or settings.get("proxy", "")
    if proxy not in ("null", "false"):
        job.network.add_proxy("npm's proxy", proxy, settings.get("noproxy", ""))
    verifies = settings.get("strict-ssl") != "false"
    lines = []
    for key, value in settings.items():
        if _PLAIN.fullmatch(key):
            lines.append(f"{key}={value}\n")
        elif value and re.fullmatch(r"(@[^:]+:)?registry", key):
            own = _settings_of_registry(settings, value)
            if "certfile" in own and "keyfile" in own:
                job.network.relay.client_certificate = own["certfile"], own["keyfile"]
            relayed = job.network.mirror(
                "npm's registry", value, _login(own), ("tarball",), verifies
            )
            lines.append(f"{key}={relayed.rstrip('/')}/\n")
    job.write_home(".npmrc", os.fsencode("".join(lines)))


def _users_settings() -> dict[str, str]:
    from_environment = {}
    for name, value in inherited("npm_config_*", "NPM_CONFIG_*").items():
        key = name[len("npm_config_") :]
        from_environment[key if key.startswith("//") else key.lower().replace("_", "-")] = value
    file = Path(from_environment.get("userconfig") or Path.home() / ".npmrc")
    settings = {}
    for line in read_text(file).splitlines() if file.is_file() else ():
        key, has_value, value = line.partition("=")
        if has_value and not key.lstrip().startswith((";", "#")):
            value = re.sub(r"\s+[;#].*", "", value).strip().strip("\"'")
            settings[_expanded(key.strip())] = _expanded(value)
    return {**settings, **from_environment}


def _expanded(text: str) -> str:
    return re.sub(r"\$\{(\w+)\??\}", lambda found: os.environ.get(found[1], ""), text)


def _settings_of_registry(settings: dict[str, str], registry: str) -> dict[str, str]:
    """Those written as //HOST/PATH/:KEY. npm takes the longest path that leads to the registry."""
    address = f"//{without_login(registry).partition('//')[2].rstrip('/')}/"
    own = {}
    for key in sorted(settings, key=lambda key: key.rfind(":")):
        place, _, name = key.rpartition(":")
        if place.startswith("//") and address.startswith(f"{place.rstrip('/')}/"):
            own[name] = settings[key]
    return own


def _login(own: dict[str, str]) -> dict[str, str] | None:
    if own.get("_authToken"):
        return {"Authorization": f"Bearer {own['_authToken']}"}
    if own.get("_auth"):
        return {"Authorization": f"Basic {own['_auth']}"}
    if own.get("_password"):
        password = base64.b64decode(f"{own['_password']}==").decode(errors="replace")
        return basic_login(own.get("username", ""), password)
    return None
