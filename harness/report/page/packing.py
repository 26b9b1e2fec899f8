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
_ANCHOR_BYTES = len('<i id=""></i>')  # what page.html puts around each id of a pack


@dataclass(frozen=True)
class Pack:
    """Some views, compressed together. page.js unpacks them when a link leads to one."""

    anchors: list[str]  # every id in it, so that links still lead somewhere
    data: str  # gzip, in base64, of a JSON object: HTML by the view's id


class ViewStore:
    """Views are plain HTML while there is room, then packed for page.js to open, then left out."""

    def __init__(self, used: int) -> None:
        """`used` is how many bytes the rest of the page takes."""
        self.plain: list[Markup] = []
        self.packs: list[Pack] = []
        self.left_out: list[str] = []
        self._used = used
        self._waiting: dict[str, str] = {}
        self._waiting_size = 0

    def add(self, name: str, render: Callable[[], str]) -> None:
        """Add a view by its id. `render` is not called for one that has no room."""
        if self._used >= MOST_BYTES:
            self.left_out.append(name)
            return
        html = render()
        size = len(html.encode())
        is_packing = self._waiting or self.packs  # once one view is packed, all later ones are
        if not is_packing and self._used + size <= PLAIN_BYTES:
            self.plain.append(Markup(html))
            self._used += size
            return
        self._waiting[name] = html
        self._waiting_size += size
        if self._waiting_size >= _PACK_BYTES:
            self.close()

    def close(self) -> None:
        """Pack the views that are waiting."""
        if not self._waiting:
            return
        # With no time in it, the same run gives the same page.
        packed = gzip.compress(json.dumps(self._waiting).encode(), compresslevel=6, mtime=0)
        anchors = []
        for html in self._waiting.values():
            anchors += _ID.findall(html)
        pack = Pack(anchors, base64.b64encode(packed).decode())
        self.packs.append(pack)
        self._used += len(pack.data) + sum(len(name) + _ANCHOR_BYTES for name in anchors)
        self._waiting = {}
        self._waiting_size = 0
