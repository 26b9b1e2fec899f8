"""A stand-in on loopback for the user's mirrors and proxies, for as long as one install lasts.

Builds fetch while they run a package's code, so they can be given neither a login nor an address,
which may hold one. They get an address here instead. The relay passes each download on, adds the
login, and turns the links in a mirror's pages into addresses here too.
"""

import contextlib
import hashlib
import html
import http.client
import http.server
import os
import re
import select
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from harness.support import secrets
from harness.support.errors import root_cause

if TYPE_CHECKING:
    import requests

_SECONDS = 60  # for a mirror to say anything
_CHUNK_BYTES = 2**16
_STABLE_PORTS = range(20000, 30000)  # below those that the system hands out by itself
_FORWARDED_HEADERS = ("Accept", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent")


@dataclass(frozen=True)
class Mirror:
    """An address that the relay passes requests on to, and how it logs in there."""

    name: str  # of the setting. Messages say this in the place of the address
    address: str
    headers: tuple[tuple[str, str], ...] = ()  # its login, unless the address or .netrc has it
    link_keys: tuple[str, ...] = ()  # the keys of its JSON pages that hold addresses
    verifies: bool = True  # whether its certificate is checked


class Relay:
    """Gives a loopback address for each mirror and proxy. Its server starts with the first one."""

    def __init__(self, seed: bytes = b"") -> None:
        """The same secret `seed` gives the same addresses, if the port is free."""
        self.certificates = ""  # the file of authorities to trust
        self.client_certificate: str | tuple[str, str] | None = None
        self.users_proxies: dict[str, str] = {}  # by scheme; `no` lists the exempt hosts
        self.failures: list[str] = []  # why mirrors could not be reached, for the log
        self._seed = seed or os.urandom(16)
        self._mirrors: dict[str, Mirror] = {}  # by alias
        self._proxies: dict[str, str] = {}  # by the Proxy-Authorization that stands for each
        self._server: _RelayServer | None = None

    @property
    def is_open(self) -> bool:
        return self._server is not None

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def address_for(self, mirror: Mirror) -> str:
        """The mirror's loopback address. It ends in a slash if the real address does."""
        alias = self._alias(mirror.address)
        self._mirrors[alias] = mirror
        slash = "/" if urlsplit(mirror.address).path.endswith("/") else ""
        return f"http://{self._host()}/{alias}{slash}"

    def proxy_for(self, proxy: str) -> str:
        """A loopback proxy that leads to `proxy`. Its password keeps other local users out."""
        password = self._alias(proxy)
        self._proxies[f"Basic {secrets.basic_token('conform', password)}"] = proxy
        return f"http://conform:{password}@{self._host()}"

    def with_names(self, text: str) -> str:
        """`text` with the name of its setting in the place of each loopback address."""
        if not self._server:
            return text

        def named(found: re.Match[str]) -> str:
            mirror = self._mirrors.get(found[1])
            return f"<{mirror.name}>" if mirror else found[0]

        return re.sub(rf"http://{re.escape(self._host())}/(\w+)", named, text)

    def mirror_at(self, alias: str) -> Mirror | None:
        return self._mirrors.get(alias)

    def proxy_at(self, authorization: str) -> str | None:
        return self._proxies.get(authorization)

    def with_local_links(self, page: str, page_address: str, mirror: Mirror) -> str:
        """A mirror's HTML or JSON page, with its links leading through the relay."""

        def in_html(found: re.Match[str]) -> str:
            attribute, quote, escaped = found.groups()
            link = self._local_link(urljoin(page_address, html.unescape(escaped)), mirror)
            return f"{attribute}{quote}{html.escape(link)}{quote}"

        def in_json(found: re.Match[str]) -> str:
            up_to_value, key, escaped = found.groups()
            link = escaped.replace("\\/", "/").replace("\\u0026", "&")
            if key == "url":  # a Python index may give relative links, and no other does
                link = urljoin(page_address, link)
            return f'{up_to_value}"{self._local_link(link, mirror)}"'

        if not page.lstrip().startswith("{"):
            return re.sub(r"""(\bhref=)(["'])(.*?)\2""", in_html, page)
        keys = "|".join(mirror.link_keys)
        page = re.sub(rf'("({keys})"\s*:\s*)"([^"]*)"', in_json, page)
        # Whatever else repeats the mirror's address must not give it away either.
        shown = secrets.without_login(mirror.address).rstrip("/")
        return page.replace(shown, self.address_for(mirror).rstrip("/"))

    def _local_link(self, link: str, mirror: Mirror) -> str:
        """The loopback address for a link in a mirror's page. A public link stays as it is."""
        if not link.startswith(("http://", "https://")):
            return link
        parts = urlsplit(link)
        own = urlsplit(mirror.address)
        is_own_host = secrets.host_and_port(parts) == secrets.host_and_port(own)
        if not is_own_host and secrets.hide(link) == link:  # nothing in it is secret
            return link
        # Tools read a file's name, and cargo fills in a template, so that part stays in sight.
        fixed, brace, template = parts.path.partition("{")
        folder, _, file = fixed.rpartition("/")
        if file and file in own.path.split("/"):  # it is a part of the mirror's address
            folder = fixed
            file = ""
        linked = parts._replace(path=f"{folder}/", fragment="")
        headers: tuple[tuple[str, str], ...] = ()
        if is_own_host:  # no other host is sent the login
            linked = linked._replace(netloc=own.netloc)
            headers = mirror.headers
        local = self.address_for(replace(mirror, address=linked.geturl(), headers=headers))
        fragment = f"#{parts.fragment}" if parts.fragment else ""
        return f"{local}{file}{brace}{template}{fragment}"

    def _alias(self, address: str) -> str:
        return hashlib.sha256(self._seed + os.fsencode(address)).hexdigest()[:24]

    def _host(self) -> str:
        """The relay's HOST:PORT. The first call starts its server."""
        if self._server is None:
            port = _STABLE_PORTS[int(self._alias(""), 16) % len(_STABLE_PORTS)]
            try:
                self._server = _RelayServer(self, port)
            except OSError:  # the port is taken
                self._server = _RelayServer(self, 0)
            # `close` waits for one poll, which by default is half a second.
            polling = {"poll_interval": 0.02}
            threading.Thread(target=self._server.serve_forever, kwargs=polling, daemon=True).start()
        return f"127.0.0.1:{self._server.server_address[1]}"


class _RelayServer(http.server.ThreadingHTTPServer):
    request_queue_size = 128  # uv opens fifty connections at once

    def __init__(self, relay: Relay, port: int) -> None:
        super().__init__(("127.0.0.1", port), _RelayHandler)
        self.relay = relay

    def handle_error(self, *_: Any) -> None:
        """Print nothing: tools often hang up, and a traceback could name an address."""


class _RelayHandler(http.server.BaseHTTPRequestHandler):
    server: _RelayServer

    def log_message(self, *_: Any) -> None:
        """Print nothing: the tool's own log says what it asked for."""

    def do_GET(self) -> None:
        if not self.path.startswith("/"):  # a client asks a proxy for a whole address
            self._through_proxy()
            return
        alias, _, rest = self.path[1:].partition("/")
        path, _, query = rest.partition("?")
        mirror = self.server.relay.mirror_at(alias)
        if mirror is None or _may_lead_upwards(path):
            self.send_error(404)
            return
        parts = urlsplit(mirror.address)
        if rest:
            parts = parts._replace(path=f"{parts.path.rstrip('/')}/{path}")
        if parts.query and query:
            parts = parts._replace(query=f"{parts.query}&{query}")
        elif query:
            parts = parts._replace(query=query)
        self._forward(replace(mirror, address=parts.geturl()), mirror, self._proxies_for(mirror))

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_POST(self) -> None:
        """Nothing can be published with the user's login. git fetches by POST, though."""
        if urlsplit(self.path).path.endswith("/git-upload-pack"):
            self.do_GET()
        else:
            self.send_error(405)

    def do_CONNECT(self) -> None:
        proxy = self._chosen_proxy()
        if proxy is None:
            return
        parts = urlsplit(proxy)
        token = secrets.basic_token(unquote(parts.username or ""), unquote(parts.password or ""))
        connection = http.client.HTTPConnection(parts.hostname or "", parts.port, _SECONDS)
        connection.set_tunnel(self.path, headers={"Proxy-Authorization": f"Basic {token}"})
        with contextlib.closing(connection):
            try:
                connection.connect()
            except OSError as error:
                self._unreachable("the proxy", error)
                return
            self.send_response(200)
            self.end_headers()
            _copy_both_ways(self.connection, connection.sock)

    def _chosen_proxy(self) -> str | None:
        """The proxy that the request's password stands for. If there is none, this answers 407."""
        proxy = self.server.relay.proxy_at(self.headers.get("Proxy-Authorization", ""))
        if proxy is None:
            self.send_response(407)
            self.send_header("Proxy-Authenticate", 'Basic realm="conform"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        return proxy

    def _through_proxy(self) -> None:
        if proxy := self._chosen_proxy():
            # The empty header keeps .netrc out of it: the package chose this address.
            anywhere = Mirror("the proxy", self.path, headers=(("Authorization", ""),))
            self._forward(anywhere, None, {"http": proxy, "https": proxy})

    def _proxies_for(self, mirror: Mirror) -> dict[str, str]:
        import requests.utils

        proxies = dict(self.server.relay.users_proxies)
        is_exempt = requests.utils.should_bypass_proxies(mirror.address, proxies.pop("no", None))
        return {} if is_exempt else proxies

    def _forward(self, wanted: Mirror, mirror: Mirror | None, proxies: dict[str, str]) -> None:
        """Ask for `wanted`, and send back the answer. `mirror` is None when we act as a proxy."""
        import requests

        relay = self.server.relay

        def log_in(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers.update({name: value for name, value in wanted.headers if value})
            return request

        headers = {name: self.headers[name] for name in _FORWARDED_HEADERS if name in self.headers}
        try:
            response = requests.request(
                self.command,
                wanted.address,
                headers={**headers, "Accept-Encoding": "identity"},
                data=self.rfile.read(int(self.headers.get("Content-Length", 0))),
                auth=log_in if wanted.headers else _login_in(wanted.address),
                proxies=proxies,
                verify=wanted.verifies and (relay.certificates or True),
                cert=relay.client_certificate if mirror else None,
                timeout=_SECONDS,
                stream=True,
            )
        except (OSError, ValueError) as error:  # those of requests are one or the other
            self._unreachable(wanted.name, error)
            return
        with response:
            if response.ok:
                self._send(response, mirror)
            else:  # the mirror's own page may repeat the address
                self.send_error(response.status_code)

    def _send(self, response: "requests.Response", mirror: Mirror | None) -> None:
        kind = response.headers.get("Content-Type", "")
        chunks: Iterator[bytes] = response.iter_content(_CHUNK_BYTES)
        start = next(chunks, b"")
        length = response.headers.get("Content-Length")
        if "Content-Encoding" in response.headers:  # requests has undone it
            length = None
        is_page = "html" in kind or start.lstrip().startswith(b"{")
        if is_page and mirror and mirror.link_keys:
            page = os.fsdecode(start + b"".join(chunks))
            start = os.fsencode(self.server.relay.with_local_links(page, response.url, mirror))
            length = str(len(start))
        self.send_response(response.status_code)
        for name in ("Content-Type", "Cache-Control"):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        if length is not None:
            self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(start)
        for chunk in chunks:
            self.wfile.write(chunk)

    def _unreachable(self, name: str, error: Exception) -> None:
        self.server.relay.failures.append(f"{name} could not be reached: {root_cause(error)}.")
        self.send_error(502)


def _may_lead_upwards(path: str) -> bool:
    """Whether it has a `..`, which would lend the login to other paths of the mirror's host."""
    # Some servers decode a path twice, or take a backslash or a semicolon as a separator.
    return ".." in re.split(r"[/\\;]", unquote(unquote(path)))


def _login_in(address: str) -> tuple[str, str] | None:
    """The user and password in the address. Given None for them, requests looks in .netrc."""
    parts = urlsplit(address)
    if parts.username is None:
        return None
    return unquote(parts.username), unquote(parts.password or "")


def _copy_both_ways(one: socket.socket, other: socket.socket) -> None:
    """Copy each way until either end hangs up."""
    while True:
        readable, _, _ = select.select([one, other], [], [])
        for source in readable:
            data = source.recv(_CHUNK_BYTES)
            if not data:
                return
            destination = other if source is one else one
            destination.sendall(data)
