"""npm's settings, from .npmrc and the environment. Bun reads the same file."""

import base64
import os
import re
from pathlib import Path

from harness.install.job import Job
from harness.install.network import basic_login, variables_from_user
from harness.support.files import read_text
from harness.support.secrets import without_login

# These settings hold no address or login, so a build gets them as they are.
_PLAIN = re.compile(
    r"offline|prefer-offline|strict-ssl|fetch-[a-z-]+|maxsockets|legacy-peer-deps|ignore-scripts"
)


def configure(job: Job) -> None:
    """Write the job's own .npmrc."""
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
    """The settings of the user's .npmrc, with those of npm's variables over them."""
    from_environment = {}
    for name, value in variables_from_user("npm_config_*", "NPM_CONFIG_*").items():
        key = name[len("npm_config_") :]
        if not key.startswith("//"):  # a registry's key, such as //HOST/:_authToken, stays as it is
            key = key.lower().replace("_", "-")
        from_environment[key] = value
    file = Path(from_environment.get("userconfig") or Path.home() / ".npmrc")
    return _read(file) | from_environment


def _read(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    settings = {}
    for line in read_text(file).splitlines():
        key, has_value, value = line.partition("=")
        if has_value and not key.lstrip().startswith((";", "#")):
            without_comment = re.sub(r"\s+[;#].*", "", value)
            value = without_comment.strip().strip("\"'")
            settings[_expanded(key.strip())] = _expanded(value)
    return settings


def _expanded(text: str) -> str:
    return re.sub(r"\$\{(\w+)\??\}", lambda found: os.environ.get(found[1], ""), text)


def _settings_of_registry(settings: dict[str, str], registry: str) -> dict[str, str]:
    """The settings written as //HOST/PATH/:KEY that apply to `registry`, by KEY."""
    address = f"//{without_login(registry).partition('//')[2].rstrip('/')}/"
    own = {}
    # As in npm, the longest path wins, so it comes last.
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
        # It is in base64, perhaps without its padding. Too much padding does no harm.
        password = base64.b64decode(f"{own['_password']}==").decode(errors="replace")
        return basic_login(own.get("username", ""), password)
    return None
