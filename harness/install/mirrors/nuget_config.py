"""NuGet's settings: its package sources, with their logins, and its proxy."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from harness.install.job import Job
from harness.install.network import basic_login
from harness.support.errors import InvalidFile

_PLACE = ".nuget/NuGet/NuGet.Config"
# The sections that a build gets.
_KEPT = ("packageSources", "disabledPackageSources", "packageSourceMapping")


def configure(job: Job) -> None:
    """Write the job's own NuGet.Config, if the user has one."""
    file = Path.home() / _PLACE
    if not file.is_file():
        return
    try:
        theirs = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise InvalidFile(f"{file}: not valid XML: {error}.", "Mend that line.") from None
    general = _values(theirs.find("config"))
    job.network.add_proxy(
        "NuGet's proxy", general.get("http_proxy", ""), general.get("no_proxy", "")
    )
    ours = Element("configuration")
    ours.extend(element for element in theirs if element.tag in _KEPT)
    for source in ours.findall("packageSources/add"):
        address = _expanded(source.get("value", ""))
        login = _login(theirs, source.get("key", ""))
        # The public feed has no secret, and dotnet takes its signatures only over TLS.
        if not login and _looks_public(address):
            continue
        if "://" not in address:
            source.set("value", job.network.mirror("NuGet's source", str(file.parent / address)))
            continue
        # dotnet tells the kind of a feed by the name of its index.
        folder, has_index, _ = address.partition("/index.json")
        relayed = job.network.mirror("NuGet's source", folder, login, ("@id", "packageContent"))
        source.set("value", relayed + has_index)
        source.set("allowInsecureConnections", "true")
    job.write_home(_PLACE, ElementTree.tostring(ours))


def _looks_public(address: str) -> bool:
    """Whether it has the form of nuget.org's address, with no room for a token."""
    if "@" in address:
        return False
    parts = urlsplit(address)
    return parts.path == "/v3/index.json" and not parts.query


def _login(settings: Element, source: str) -> dict[str, str] | None:
    for element in settings.findall("packageSourceCredentials/*"):
        if element.tag == source.replace(" ", "_x0020_"):  # how XML spells a space in a tag
            values = _values(element)
            return basic_login(values.get("username", ""), values.get("cleartextpassword", ""))
    return None


def _values(section: Element | None) -> dict[str, str]:
    """The value of each <add> in the section, by its key in lower case."""
    if section is None:
        return {}
    values = {}
    for element in section.findall("add"):
        values[element.get("key", "").lower()] = _expanded(element.get("value", ""))
    return values


def _expanded(text: str) -> str:
    return re.sub(r"%(\w+)%", lambda found: os.environ.get(found[1], found[0]), text)
