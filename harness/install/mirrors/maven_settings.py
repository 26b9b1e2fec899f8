"""Maven's settings.xml, and Java's options. Neither Maven nor Gradle reads the proxy variables."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from harness.install.job import Job
from harness.install.network import basic_login
from harness.support.errors import InstallError, InvalidFile

# The parts of settings.xml that a build gets, and the elements in them that have a <url>.
_KEPT = ("offline", "mirrors", "profiles", "activeProfiles", "pluginGroups")
_WITH_ADDRESS = ("mirror", "repository", "pluginRepository")
# The options of Java that a build gets. Any other may hold a password.
_PLAIN_OPTION = re.compile(
    r"-X.*|-Dhttps?\.(proxyHost|proxyPort|nonProxyHosts)=.*|-Djava\.net\.prefer.*"
    r"|-Djavax\.net\.ssl\.trustStore(Type)?=.*|-Djavax\.net\.ssl\.trustStorePassword=changeit"
)
_SYSTEM_TRUST_STORES = ("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts")


def configure(job: Job) -> list[str]:
    """Write the job's own settings.xml, and give Java's options for reaching the network."""
    file = Path.home() / ".m2/settings.xml"
    theirs = _read(file)
    for proxy in theirs.findall("proxies/proxy"):
        if _text(proxy, "active") != "false":
            exempt = _text(proxy, "nonProxyHosts").replace("|", ",").replace("*", "")
            job.network.add_proxy("Maven's proxy", _proxy_address(proxy, file), exempt)
    ours = Element("settings")
    ours.extend(element for element in theirs if element.tag in _KEPT)
    for profile in ours.iter("profile"):
        for properties in profile.findall("properties"):  # people keep passwords there
            profile.remove(properties)
    for tag in _WITH_ADDRESS:
        for repository in ours.iter(tag):
            if (address := repository.find("url")) is not None:
                login = _login(theirs, _text(repository, "id"), file)
                address.text = job.network.mirror("Maven's mirror", _text(repository, "url"), login)
    options = _add_proxies(ours, job.network.proxy_variables())
    job.write_home(".m2/settings.xml", ElementTree.tostring(ours))
    # The system's store has the user's own certificate authorities; conda-forge's JDK does not.
    for store in _SYSTEM_TRUST_STORES:
        if os.access(store, os.R_OK):
            options.append(f"-Djavax.net.ssl.trustStore={store}")
    return options


def plain_options(job: Job, variable: str) -> list[str]:
    """Those of the user's options in that variable which a build may have."""
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InstallError(f"{variable}: {error}.", "Mend its quotes.") from None
    options = [word for word in words if _PLAIN_OPTION.fullmatch(word)]
    for option in options:
        name, _, store = option.partition("=")
        if name.endswith(".trustStore") and Path(store).is_file():
            job.allow_reading(Path(store).absolute())
    return options


def _read(file: Path) -> Element:
    if not file.is_file():
        return Element("settings")
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise InvalidFile(f"{file}: not valid XML: {error}.", "Mend that line.") from None
    for element in root.iter():  # Maven does not accept the prefixes that a namespace would get
        element.tag = element.tag.rpartition("}")[2]
    return root


def _text(element: Element, name: str) -> str:
    """The text of a child element, with ${user.home} and ${env.NAME} filled in."""
    text = (element.findtext(name) or "").strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)\}", lambda found: os.environ.get(found[1], ""), text)


def _password(element: Element, file: Path) -> str:
    password = _text(element, "password")
    if re.search(r"\{[A-Za-z0-9+/=]{40,}\}", password):
        raise InstallError(
            f"{file}: the password of {_text(element, 'id')!r} is encrypted. Only Maven can read "
            "it, and Maven runs a package's code, so it gets no login.",
            "Write it as ${env.NAME}, and set that variable.",
        )
    return password


def _login(settings: Element, name: str, file: Path) -> dict[str, str]:
    """The HTTP headers that log in to the <server> whose id is `name`."""
    login: dict[str, str] = {}
    for server in settings.findall("servers/server"):
        if _text(server, "id") != name:
            continue
        if _text(server, "username"):
            login |= basic_login(_text(server, "username"), _password(server, file))
        for header in server.findall("configuration/httpHeaders/*"):
            login[_text(header, "name")] = _text(header, "value")
    return login


def _proxy_address(proxy: Element, file: Path) -> str:
    login = ""
    if user := _text(proxy, "username"):
        login = f"{quote(user, safe='')}:{quote(_password(proxy, file), safe='')}@"
    return f"http://{login}{_text(proxy, 'host')}:{_text(proxy, 'port') or 8080}"


def _add_proxies(settings: Element, variables: dict[str, str]) -> list[str]:
    """Add the proxies of `variables` to `settings`, and give Java's options for the same ones.

    Java prints its options, so those hold no password.
    """
    exempt = []
    for host in variables.get("no_proxy", "").replace(",", " ").split():
        domain = host.removeprefix("*.").removeprefix(".")
        exempt += [domain, f"*.{domain}"]
    listed = ElementTree.SubElement(settings, "proxies")
    options = []
    for scheme in ("https", "http"):
        if f"{scheme}_proxy" not in variables:
            continue
        parts = urlsplit(variables[f"{scheme}_proxy"])
        values = {
            "id": f"conform-{scheme}",
            "protocol": scheme,
            "host": parts.hostname or "",
            "port": str(parts.port or 80),
            "username": unquote(parts.username or ""),
            "password": unquote(parts.password or ""),
            "nonProxyHosts": "|".join(exempt),
        }
        proxy = ElementTree.SubElement(listed, "proxy")
        for name, value in values.items():
            if value:
                ElementTree.SubElement(proxy, name).text = value
        options.append(f"-D{scheme}.proxyHost={values['host']}")
        options.append(f"-D{scheme}.proxyPort={values['port']}")
    if options and exempt:
        options.append(f"-Dhttp.nonProxyHosts={'|'.join(exempt)}")
    return options
