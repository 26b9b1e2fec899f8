"""The network as a build gets it: the user's mirrors, proxies and certificates, and no login."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.install import programs
from harness.support import secrets
from harness.support.errors import InstallError
from harness.support.files import write_atomic

PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def variables_from_user(*names: str) -> dict[str, str]:
    """The user's values of these variables. A name that ends in `*` is a prefix."""
    prefixes = tuple(name.removesuffix("*") for name in names if name.endswith("*"))
    variables = {}
    for name, value in os.environ.items():
        if name in names or name.startswith(prefixes):
            variables[name] = value
    return variables


def user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def users_proxies() -> dict[str, str]:
    return variables_from_user(*PROXIES, *map(str.upper, PROXIES))


def users_network() -> dict[str, str]:
    """The proxy and certificate variables as they are, for a step that may have logins."""
    return {**users_proxies(), **variables_from_user(*_CERTIFICATES)}


def basic_login(user: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {secrets.basic_token(user, password)}"}


class Network:
    """One job's way to the network.

    An ecosystem tells it the user's mirrors, proxies and certificates. `mirror` and `variables`
    give what a build may have in their place.
    """

    def __init__(self, bundle: Path, readable: list[Path], seed: bytes) -> None:
        """`bundle` is where certificates go. `readable` gains what the tool must see."""
        from harness.install.relay import Relay  # a warm start has no use for it

        self.relay = Relay(seed)
        self._bundle = bundle
        self._readable = readable
        self._more_certificates: list[str] = []
        self._proxies = users_proxies()
        self._bundle_is_current = False

    def mirror(
        self,
        name: str,
        address: str,
        login: dict[str, str] | None = None,
        link_keys: tuple[str, ...] = (),
        verifies: bool = True,
    ) -> str:
        """What to give the tool in the place of `address`, which the setting `name` holds."""
        from harness.install.relay import Mirror

        if not address.startswith(("http://", "https://")):
            return self._local_mirror(name, address)
        _require_address(name, address)
        secrets.remember_address(name, address)
        headers = tuple((login or {}).items())
        for _, value in headers:
            if words := value.split():  # such as "Bearer TOKEN"
                secrets.remember_secret(name, words[-1])
        return self.relay.address_for(Mirror(name, address, headers, link_keys, verifies))

    def _local_mirror(self, name: str, address: str) -> str:
        """A mirror that is a folder needs no relay. The build is allowed to read it."""
        folder = programs.absolute(unquote(address.removeprefix("file://")))
        mounts = programs.mountable([folder])
        self._readable.extend(map(Path, mounts))
        secrets.remember_address(name, address)
        if mounts and "://" not in address:
            return str(folder)
        return secrets.without_login(address)

    def add_proxy(self, name: str, address: str, exempt: str = "") -> None:
        """Use the proxy of a tool's own settings, unless the usual variables name one."""
        if not address:
            return
        secrets.remember_address(name, _with_scheme(address))
        for variable in ("http_proxy", "https_proxy"):
            if not self._proxy(variable):
                self._proxies[variable] = address
        if exempt and not self._proxy("no_proxy"):
            self._proxies["no_proxy"] = exempt

    def add_certificates(self, file: str) -> None:
        if file:
            self._more_certificates.append(file)
            self._bundle_is_current = False

    def variables(self) -> dict[str, str]:
        return {**self._certificate_variables(), **self.proxy_variables()}

    def proxy_variables(self) -> dict[str, str]:
        """The proxy variables for a build. This also tells the relay which proxies to use."""
        variables = {}
        for scheme in ("http", "https", "all"):
            name = f"{scheme}_proxy"
            if proxy := self._proxy(name):
                variables[name] = self._without_login(name, proxy)
                self.relay.users_proxies[scheme] = _with_scheme(proxy)
        if exempt := self._proxy("no_proxy"):
            variables["no_proxy"] = exempt
            self.relay.users_proxies["no"] = exempt  # no scheme, but the hosts that need no proxy
        if variables and self.relay.is_open:  # a proxy could not reach our loopback
            variables["no_proxy"] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
        # Tools differ in which case they read.
        in_upper_case = {name.upper(): value for name, value in variables.items()}
        return variables | in_upper_case

    def take_failures(self) -> str:
        """Lines that say why the relay could not reach a mirror. A tool sees only a 502."""
        failures, self.relay.failures = self.relay.failures, []
        return "".join(f"\n{failure}" for failure in dict.fromkeys(failures))

    def _proxy(self, name: str) -> str:
        return self._proxies.get(name) or self._proxies.get(name.upper(), "")

    def _without_login(self, name: str, proxy: str) -> str:
        address = _with_scheme(proxy)
        _require_address(name, address)
        if "@" not in address:
            return address
        if not address.startswith("http://"):  # the relay speaks only to plain HTTP proxies
            return secrets.without_login(address)
        return self.relay.proxy_for(address)

    def _certificate_variables(self) -> dict[str, str]:
        from harness.install import certificates

        if not self._bundle_is_current:
            self._bundle_is_current = True
            if text := certificates.trusted(self._more_certificates):
                write_atomic(self._bundle, text)
                self._readable.append(self._bundle)
                self.relay.certificates = str(self._bundle)
        if not self.relay.certificates:
            return {}
        return dict.fromkeys(certificates.VARIABLES, self.relay.certificates)


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def _require_address(name: str, address: str) -> None:
    """Raise unless the setting `name` holds a URL. The error omits it, as it may have a login."""
    try:
        parts = urlsplit(address)
        # Reading `port` raises if it is no number, as when a password has a bare "/" in it.
        is_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise InstallError(
            f"{name} is not an address.",
            "Write it as http://HOST:PORT, with each special character of a login as %XX.",
        )
