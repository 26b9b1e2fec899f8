"""Fit any number of views into a page of at most 10 MB."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup

PLAIN_BYTES = 4_000_000  # as much HTML as a browser opens in under a second
MOST_BYTES = 9_000_000  # leaves room for the last pack and the page's frame
_PACK_BYTES = 1_000_000  # before compression: what one click has to unpack
_ID = re.compile(r' id="([\w-]+)"')  # no text matches, as its quotes are escaped


@dataclass(frozen=True)
class Pack:
    anchors: list[str]  # every id in it, so that links still lead somewhere
    data: str  # gzip, in base64, of a JSON object: HTML by the view's id


class ViewStore:
    """Views are plain HTML while there is room, then packed for page.js to open, then left out."""

    def __init__(self, used: int) -> None:
        self.plain: list[Markup] = []
        self.packs: list[Pack] = []
        self.left_out: list[str] = []
        self._used = used
        self._waiting: dict[str, str] = {}
        self._waiting_size = 0

    def add(self, name: str, render: Callable[[], str]) -> None:
        if self._used >= MOST_BYTES:
            self.left_out.append(name)
            return
        html = render()
        size = len(html.encode())
        if not self._waiting and not self.packs and self._used + size <= PLAIN_BYTES:
            self.plain.append(Markup(html))
            self._used += size
            return
        self._waiting[name] = html
        self._waiting_size += size
        if self._waiting_size >= _PACK_BYTES:
            self.close()

    def close(self) -> None:
        """Pack the views that are waiting."""
        if self._waiting:
            packed = gzip.compress(json.dumps(self._waiting).encode(), compresslevel=6, mtime=0)
            anchors = [name for html in self._waiting.values() for name in _ID.findall(html)]
            self.packs.append(Pack(anchors, base64.b64encode(packed).decode()))
            self._used += len(self.packs[-1].data) + sum(len(name) + 13 for name in anchors)
            self._waiting, self._waiting_size = {}, 0
