"""Order the version spellings of every ecosystem, and of tmux."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

_RELEASE = re.compile(r"v?\d+(\.\d+)*([-.]?(alpha|beta|rc|a|b)[-.]?\d+)?")


def release_order(text: str) -> Version | None:
    """`v0.1.2`, `0.1.0-alpha.4` and `0.0.1-alpha.17-SNAPSHOT` as comparable values."""
    if is_commit(text):
        return None
    try:
        return Version(text)
    except InvalidVersion:
        # Go by its start, and pass over a suffix such as -SNAPSHOT.
        start = _RELEASE.match(text)
        if start is None or "." not in start[0]:
            return None
        return Version(start[0])


def is_release(text: str) -> bool:
    """Whether it is a plain release number: no branch, commit or address."""
    return "." in text and _RELEASE.fullmatch(text) is not None


def is_commit(text: str) -> bool:
    """Whether it looks like a commit's hash. 1234567 does, though it could be a version."""
    return re.fullmatch(r"[0-9a-f]{7,40}", text) is not None


def release_matches(version: str, specifier: str) -> bool:
    order = release_order(version)
    return order is not None and SpecifierSet(specifier).contains(order, prereleases=True)


def tmux_order(text: str) -> tuple[int, int, str]:
    """`3.3` < `3.3a` < `3.4`. A build with no number, such as `master`, is the newest."""
    found = re.search(r"(\d+)\.(\d+)([a-z]?)", text)
    if found is None:
        return 999, 0, ""
    major, minor, letter = found.groups()
    return int(major), int(minor), letter
