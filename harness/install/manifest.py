"""Notice a damaged cache entry without reading all of it."""

import json
import os
from pathlib import Path

from harness.files import Json, write_atomic

_SAMPLE = 150


def take(folder: Path, listing: Path) -> Json:
    """Write the size of every file to `listing`, and give the few facts that `glance` needs."""
    sizes: dict[str, int] = {}
    times: dict[str, int] = {}
    programs = []
    for parent, _, names in os.walk(folder):
        place = os.path.relpath(parent, folder)
        times[place] = os.lstat(parent).st_mtime_ns
        for name in names:
            facts = os.lstat(f"{parent}/{name}")
            sizes[f"{place}/{name}"] = facts.st_size
            if place.endswith("bin"):
                programs.append(f"{place}/{name}")
    write_atomic(listing, json.dumps(sizes))
    by_size = sorted(sizes, key=sizes.__getitem__, reverse=True)
    sample = {*programs, *by_size[:_SAMPLE], *by_size[:: len(by_size) // _SAMPLE + 1]}
    return {"folders": times, "files": {name: sizes[name] for name in sorted(sample)}}


def glance(folder: Path, listing: Path, summary: Json) -> bool:
    """Whether the entry looks whole. Removing or replacing any file changes a folder's time."""
    root = str(folder)
    if any(os.lstat(f"{root}/{k}").st_mtime_ns != t for k, t in summary["folders"].items()):
        return inspect(folder, listing)
    return _sizes_match(root, summary["files"])


def inspect(folder: Path, listing: Path) -> bool:
    """Whether every file has the size that it was installed with."""
    return _sizes_match(str(folder), json.loads(listing.read_bytes()))


def _sizes_match(root: str, sizes: dict[str, int]) -> bool:
    return all(os.lstat(f"{root}/{name}").st_size == size for name, size in sizes.items())
