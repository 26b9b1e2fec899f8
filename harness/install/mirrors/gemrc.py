"""RubyGems' settings: its sources, whose addresses hold their logins, and its proxy."""

import json
from pathlib import Path

from harness.install.job import Job
from harness.install.network import user_config
from harness.support.files import read_text
from harness.support.secrets import ADDRESS


def configure(job: Job, gems: Path) -> None:
    """Write the job's own gemrc. `gems` is the folder to install into."""
    sources = []
    for line in _users_lines():
        key, _, value = line.strip().removeprefix(":").partition(":")
        # The last address of an inline list has the list's bracket after it.
        addresses = [address.rstrip("]") for address in ADDRESS.findall(line)]
        if key == "ssl_ca_cert":
            job.network.add_certificates(value.strip(" \"'"))
        elif key == "ssl_client_cert":
            job.network.relay.client_certificate = value.strip(" \"'")
        elif addresses and "proxy" in line.partition("://")[0]:
            job.network.add_proxy("gem's proxy", addresses[0])
        elif not key.startswith("#"):
            sources += [job.network.mirror("gem's source", address) for address in addresses]
    # conda-forge's own settings name the shared prefix, and settings outrank GEM_HOME.
    text = f"gemhome: {json.dumps(str(gems), ensure_ascii=False)}\n"
    if sources:
        # gem reads its settings with a YAML parser of its own, which knows no inline list.
        text += ":sources:\n"
        for source in sources:
            text += f"- {source.rstrip('/')}/\n"
    job.env["GEMRC"] = str(job.write_home("gemrc", text.encode()))


def _users_lines() -> list[str]:
    for file in (Path.home() / ".gemrc", user_config() / "gem/gemrc"):
        if file.is_file():
            return read_text(file).splitlines()
    return []
