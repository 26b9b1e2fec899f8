"""Keep the user's mirrors, proxies and logins out of all that we print, log or store.

No rule can tell which part of an address is secret: a token may be a password, a query or a
segment of the path. So the whole address gives way to the name of its setting.
"""

import base64
import os
import re
import threading
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

_VARIABLES = re.compile(
    r"CONFORM_(CONDA_CHANNEL|ARCHIVE_MIRROR)|(HTTPS?|ALL)_PROXY|GOPROXY|GOSUMDB|JULIA_PKG_SERVER"
    r"|(PIP|UV)_.*(INDEX|INDEX_URL|FIND_LINKS|PROXY)|NPM_CONFIG_.*(REGISTRY|PROXY)|DOCKER_HOST",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"\b(?:https?|socks\w*|ssh|tcp)://[^\s,|\"'<>]+")
_SHORTEST_SECRET = 4  # a shorter text would be found in every other word
# A segment such as `simple` or `conda-forge` is a word that messages need.
_PLAIN_SEGMENT = re.compile(r".{0,7}|[a-z]{8,10}|conda-forge|artifactory")

_lock = threading.Lock()
_hosts: dict[str, str] = {}  # the name of the setting, by host and port
_texts: dict[str, str] = {}  # likewise, by secret text


def remember_secret(name: str, secret: str) -> None:
    """From now on, `hide` puts <name> in the place of this password or token."""
    if len(secret) < _SHORTEST_SECRET:
        return
    with _lock:
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            _texts[spelling] = name


def remember_login(name: str, address: str) -> None:
    """For an address that may be shown, such as a repository's, but for its login and query."""
    parts = _split(address)
    if parts is None:
        remember_secret(name, address)
        return
    if parts.username is not None and parts.scheme != "ssh":
        user, password = parts.username, parts.password or ""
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
        _hosts[parts.netloc.rpartition("@")[2].lower()] = name
        # Libraries name a host apart from its port. The loopback address tells nothing.
        if parts.hostname not in ("127.0.0.1", "localhost", "::1"):
            _hosts[parts.hostname] = name
    segments = parts.path.strip("/").split("/")
    if len(segments) > 1:
        remember_secret(name, parts.path.rstrip("/"))
    for index, segment in enumerate(segments):
        is_conda_token = index > 0 and segments[index - 1] == "t"
        if is_conda_token or not _PLAIN_SEGMENT.fullmatch(segment):
            remember_secret(name, segment)


def remember_setting(name: str, value: str) -> None:
    """For a setting that may hold several addresses, or a proxy with no scheme."""
    if name.lower().endswith("_proxy") and value and "://" not in value:
        value = f"http://{value}"
    for address in ADDRESS.findall(value):
        remember_address(name, address)


def hide(text: str) -> str:
    for name, value in list(os.environ.items()):
        if _VARIABLES.fullmatch(name):
            remember_setting(name, value)
    with _lock:
        hosts, texts = dict(_hosts), dict(_texts)
    for host in sorted(hosts, key=len, reverse=True):
        text = _hide_host(text, host, hosts[host])
    for secret in sorted(texts, key=len, reverse=True):
        text = text.replace(secret, f"<{texts[secret]}>")
    return text


def _hide_host(text: str, host: str, name: str) -> str:
    def shown(found: re.Match[str]) -> str:
        # The file that was asked for is what a reader needs, and has a dot in its name.
        path, _, _ = (found["path"] or "").partition("?")
        file = path.rpartition("/")[2]
        return f"<{name}>/{file}" if "." in file.rstrip(".") else f"<{name}>"

    if host not in text.lower():
        return text
    start = r"(?<![\w.<-])(?:[a-z][\w+]*://(?:[^\s/]*@)?)?"
    if "." not in host and ":" not in host:  # a host such as `mirror` is also a word
        start = r"(?<![\w.<-])(?:[a-z][\w+]*://(?:[^\s/]*@)?|(?<=host=')|(?<=host: ))"
    path = r"(?P<path>/[^\s\"'`<>()]*[^\s\"'`<>().:,])?"
    pattern = rf"{start}{re.escape(host)}(?![\w-]|\.\w)(?::\d+)?{path}"
    return re.sub(pattern, shown, text, flags=re.IGNORECASE)


def without_login(address: str) -> str:
    """The address with no user, password or query. `git@` in an ssh address is no login."""
    parts = _split(address)
    if parts is None or not parts.netloc or parts.scheme == "ssh":
        return address
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def basic_token(user: str, password: str) -> str:
    """What follows `Basic` in an Authorization header."""
    return base64.b64encode(os.fsencode(f"{user}:{password}")).decode()


def _split(address: str) -> SplitResult | None:
    try:
        return urlsplit(address)
    except ValueError:
        return None
