"""What can be told of a view's page without a browser."""

import fnmatch
import re
from html.parser import HTMLParser

_ORIGIN = r"(?:https?:|wss?:)?//[^/\s\"'`)?#,]+"
_IN_STYLE = re.compile(rf"""(?:url\(|@import)\s*["']?({_ORIGIN})""", re.I)
_IN_SCRIPT = re.compile(rf"""\b(?:fetch|WebSocket|EventSource)\(\s*["'`]({_ORIGIN})""")
_DOCTYPE = re.compile(r"""doctype\s+html(\s+system\s+["']about:legacy-compat["'])?\s*""", re.I)
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")
_LOADING_LINKS = {"stylesheet", "preload", "modulepreload"}
_CSP_KEYS = {"iframe": "frameDomains", "base": "baseUriDomains"}  # by tag
_MUST_CLOSE = ("script", "style", "title", "textarea")  # else they swallow the rest of the page


class Page(HTMLParser):
    """A parsed page. Read its `flaw`, `origins`, `script` and `has_script`."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.origins: list[tuple[str, str]] = []  # each with the key of `csp` that must allow it
        self.script = ""  # the inline ones, joined
        self.has_script = False
        self._doctype = ""
        self._elements = 0
        self._open = ""  # the element of _MUST_CLOSE that the parser is in
        self._runs = False  # whether the latest script is one that a browser would run
        try:
            self.feed(html)
            self.close()
        except AssertionError:  # how html.parser rejects a malformed declaration
            self.flaw = "syntax"
        else:
            self.flaw = self._flaw()

    def _flaw(self) -> str:
        """The part that keeps it from being an HTML5 document, if there is one."""
        if not _DOCTYPE.fullmatch(self._doctype):
            return "doctype"
        if self._open:
            return "end tag"
        return "" if self._elements else "elements"

    def handle_decl(self, decl: str) -> None:
        if not self._elements:
            self._doctype = decl

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._elements += 1
        given = {name: value or "" for name, value in attrs}
        if tag in _MUST_CLOSE:
            self._open = tag
        if tag == "script":
            self._runs = given.get("type", "").lower() in _SCRIPT_TYPES
            self.has_script |= self._runs
        if found := re.match(_ORIGIN, _address_loaded_by(tag, given).strip(), re.I):
            self.origins.append((_CSP_KEYS.get(tag, "resourceDomains"), found[0]))
        self._note("resourceDomains", _IN_STYLE, given.get("style", ""))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open:
            self._open = ""

    def handle_data(self, data: str) -> None:
        if self._open == "style":
            self._note("resourceDomains", _IN_STYLE, data)
        elif self._open == "script" and self._runs:
            self.script += data
            self._note("connectDomains", _IN_SCRIPT, data)

    def _note(self, key: str, pattern: re.Pattern[str], text: str) -> None:
        self.origins += [(key, origin) for origin in pattern.findall(text)]


def _address_loaded_by(tag: str, attributes: dict[str, str]) -> str:
    """The address that a browser would fetch or resolve against for the element, or ""."""
    relations = attributes.get("rel", "").lower().split()
    if tag == "base" or (tag == "link" and _LOADING_LINKS.intersection(relations)):
        return attributes.get("href", "")
    return attributes.get("src", "")


def is_allowed(origin: str, declared: object) -> bool:
    """Whether a list of origins, which may hold wildcards, names this one's host."""

    if not isinstance(declared, list):
        return False
    return any(fnmatch.fnmatchcase(_host(origin), _host(each)) for each in declared)


def _host(address: object) -> str:
    """This is not urlsplit, since a declared origin may have wildcards or no scheme."""
    return str(address).lower().rpartition("//")[2].partition("/")[0]
