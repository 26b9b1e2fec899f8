"""Links that are safe to put in a report."""

import re

from harness.model.subject import Subject


def web_link(link: str) -> str:
    """`link` if it leads to a web page, or else "". A run from elsewhere could hold any scheme."""
    return link if link.startswith(("https://", "http://")) else ""


def repository_link(subject: Subject) -> str:
    """The web page of the port's source, or "" if it has none."""
    name = subject.repository
    # A port.toml may name its repository as GitHub's `owner/name`.
    if re.fullmatch(r"[\w-]+/[\w.-]+", name):
        return f"https://github.com/{name}"
    return web_link(name)
