"""Hand the usual proxy variables to Maven and Gradle, neither of which reads them."""

import urllib.parse
from xml.etree import ElementTree

from harness.install.job import Job
from harness.support.errors import InstallError

_SETTINGS = ".m2/settings.xml"


def configure(job: Job) -> list[str]:
    """Add the proxies to the job's own settings.xml, and give Java's options for them."""
    proxies = _proxies(job)
    if proxies:
        _add_to_settings(job, proxies)
    options = []
    for proxy in proxies:  # Java prints its options, so the password is not among them
        options.append(f"-D{proxy['protocol']}.proxyHost={proxy['host']}")
        options.append(f"-D{proxy['protocol']}.proxyPort={proxy['port']}")
    if proxies and proxies[0]["nonProxyHosts"]:
        options.append(f"-Dhttp.nonProxyHosts={proxies[0]['nonProxyHosts']}")
    return options


def _variable(job: Job, name: str) -> str:
    return job.env.get(name) or job.env.get(name.upper(), "")


def _proxies(job: Job) -> list[dict[str, str]]:
    """Each with the names that settings.xml uses."""
    exempt = []
    for host in _variable(job, "no_proxy").replace(",", " ").split():
        domain = host.removeprefix("*.").removeprefix(".")
        exempt += [domain, f"*.{domain}"]
    proxies = []
    for scheme in ("https", "http"):
        address = _variable(job, f"{scheme}_proxy")
        if not address:
            continue
        try:
            parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
            port = parts.port or 80
        except ValueError:
            raise InstallError(
                f"{scheme}_proxy is not an address.", "Write it as http://HOST:PORT."
            ) from None
        proxies.append(
            {
                "id": f"conform-{scheme}",
                "protocol": scheme,
                "host": parts.hostname or "",
                "port": str(port),
                "username": urllib.parse.unquote(parts.username or ""),
                "password": urllib.parse.unquote(parts.password or ""),
                "nonProxyHosts": "|".join(exempt),
            }
        )
    return proxies


def _add_to_settings(job: Job, proxies: list[dict[str, str]]) -> None:
    lent = job.home / _SETTINGS
    try:
        root = ElementTree.fromstring(lent.read_bytes() if lent.exists() else "<settings/>")
    except ElementTree.ParseError:
        return  # Maven says what is wrong with it
    for element in root.iter():  # Maven does not accept the prefixes that a namespace would get
        element.tag = element.tag.rpartition("}")[2]
    root.attrib.clear()
    listed = root.find("proxies")
    if listed is None:
        listed = ElementTree.SubElement(root, "proxies")
    for proxy in proxies:  # after the user's own, as Maven takes the first that fits
        element = ElementTree.SubElement(listed, "proxy")
        for name, value in proxy.items():
            if value:
                ElementTree.SubElement(element, name).text = value
    job.write_home(_SETTINGS, ElementTree.tostring(root))
