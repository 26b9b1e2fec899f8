"""Keep the user's mirrors, proxies and logins out of all that we print, log or store.

No rule can tell which part of an address is secret: a token may be a password, a query or a
segment of the path. So the whole address is replaced by the name of its setting.
Whoever reads a setting calls a `remember_` function, and whoever shows text calls `hide`.
"""

import base64
import os
import re
import threading
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

_ADDRESS_VARIABLES = re.compile(
    r"CONFORM_(CONDA_CHANNEL|ARCHIVE_MIRROR)|(HTTPS?|ALL)_PROXY|GOPROXY|GOSUMDB|JULIA_PKG_SERVER"
    r"|(PIP|UV)_.*(INDEX|INDEX_URL|FIND_LINKS|PROXY)|NPM_CONFIG_.*(REGISTRY|PROXY)|DOCKER_HOST",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"\b(?:https?|socks\w*|ssh|tcp)://[^\s,|\"'<>]+")
_SHORTEST_SECRET = 4  # a shorter text would be found in every other word
# A segment such as `simple` or `conda-forge` is a word that messages need.
_PLAIN_SEGMENT = re.compile(r".{0,7}|[a-z]{8,10}|conda-forge|artifactory")

_lock = threading.Lock()
_setting_by_host: dict[str, str] = {}  # a key is HOST or HOST:PORT
_setting_by_secret: dict[str, str] = {}


def remember_secret(name: str, secret: str) -> None:
    """From now on, `hide` puts <name> in the place of this password or token."""
    if len(secret) < _SHORTEST_SECRET:
        return
    with _lock:
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            _setting_by_secret[spelling] = name


def remember_login(name: str, address: str) -> None:
    """Have `hide` replace only the login and query of an address, such as a repository's."""
    parts = _split(address)
    if parts is None:
        remember_secret(name, address)
        return
    if parts.username is not None and parts.scheme != "ssh":
        user = parts.username
        password = parts.password or ""
        remember_secret(name, parts.netloc.rpartition("@")[0])
        remember_secret(name, password or user)  # a token often stands alone, as the user
        remember_secret(name, basic_token(unquote(user), unquote(password)))
    remember_secret(name, parts.query)
    for _, value in parse_qsl(parts.query):
        remember_secret(name, value)


def remember_address(name: str, address: str) -> None:
    """From now on, `hide` puts <name> in the place of this address and of each part of it."""
    remember_login(name, address)
    parts = _split(address)
    if parts is None or not parts.hostname:
        return
    with _lock:
        _setting_by_host[host_and_port(parts).lower()] = name
        # Libraries name a host apart from its port. The loopback address tells nothing.
        if parts.hostname not in ("127.0.0.1", "localhost", "::1"):
            _setting_by_host[parts.hostname] = name
    segments = parts.path.strip("/").split("/")
    if len(segments) > 1:
        remember_secret(name, parts.path.rstrip("/"))
    for index, segment in enumerate(segments):
        # A conda channel carries its token as /t/TOKEN/.
        is_conda_token = index > 0 and segments[index - 1] == "t"
        if is_conda_token or not _PLAIN_SEGMENT.fullmatch(segment):
            remember_secret(name, segment)


def remember_setting(name: str, value: str) -> None:
    """Remember each address in a setting's value. A proxy may be written with no scheme."""
    if name.lower().endswith("_proxy") and value and "://" not in value:
        value = f"http://{value}"
    for address in ADDRESS.findall(value):
        remember_address(name, address)


def hide(text: str) -> str:
    """`text` with <SETTING> in the place of each secret that is remembered or in a variable."""
    for name, value in list(os.environ.items()):
        if _ADDRESS_VARIABLES.fullmatch(name):
            remember_setting(name, value)
    with _lock:
        hosts = dict(_setting_by_host)
        texts = dict(_setting_by_secret)
    # The longest go first, since one may be a part of another.
    for host in sorted(hosts, key=len, reverse=True):
        text = _hide_host(text, host, hosts[host])
    for secret in sorted(texts, key=len, reverse=True):
        text = text.replace(secret, f"<{texts[secret]}>")
    return text


def _hide_host(text: str, host: str, name: str) -> str:
    """Replace the host, and the rest of any address that it is in, by <name>."""

    def replacement(found: re.Match[str]) -> str:
        # The file that was asked for is what a reader needs, and has a dot in its name.
        path, _, _ = (found["path"] or "").partition("?")
        file = path.rpartition("/")[2]
        if "." in file.rstrip("."):
            return f"<{name}>/{file}"
        return f"<{name}>"

    if host not in text.lower():
        return text
    scheme_and_login = r"[a-z][\w+]*://(?:[^\s/]*@)?"
    if "." in host or ":" in host:
        before = rf"(?:{scheme_and_login})?"
    else:
        # A host such as `mirror` is also a word, so it counts only where a host is expected.
        before = rf"(?:{scheme_and_login}|(?<=host=')|(?<=host: ))"
    not_within_a_name = r"(?<![\w.<-])"
    whole_host = rf"{re.escape(host)}(?![\w-]|\.\w)"
    port = r"(?::\d+)?"
    path = r"(?P<path>/[^\s\"'`<>()]*[^\s\"'`<>().:,])?"  # without a sentence's punctuation
    pattern = not_within_a_name + before + whole_host + port + path
    return re.sub(pattern, replacement, text, flags=re.IGNORECASE)


def without_login(address: str) -> str:
    """The address with no user, password or query. `git@` in an ssh address is no login."""
    parts = _split(address)
    if parts is None or not parts.netloc or parts.scheme == "ssh":
        return address
    return parts._replace(netloc=host_and_port(parts), query="").geturl()


def host_and_port(address: SplitResult) -> str:
    return address.netloc.rpartition("@")[2]


def basic_token(user: str, password: str) -> str:
    """What follows `Basic` in an Authorization header."""
    return base64.b64encode(os.fsencode(f"{user}:{password}")).decode()


def _split(address: str) -> SplitResult | None:
    try:
        return urlsplit(address)
    except ValueError:
        return None
