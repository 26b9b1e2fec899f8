"""Where on GitHub this copy of the harness came from, so that others can be told how to get it."""

import importlib.metadata
import json
import os
import re
from typing import NamedTuple

_ON_GITHUB = re.compile(r"\w+://(?:[^/]*@)?github\.com/([\w-]+/[\w.-]+?)(?:\.git)?/?")


class HarnessOrigin(NamedTuple):
    repository: str  # OWNER/NAME
    commit: str


def harness_origin() -> HarnessOrigin | None:
    """The origin, if the harness runs as our action or was installed from GitHub with git."""
    if action := os.environ.get("CONFORM_ACTION_REPOSITORY"):
        return HarnessOrigin(action, "")
    try:
        # pip and uv record here where they installed from (PEP 610).
        recorded = importlib.metadata.distribution("libtmux-conform").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        return None
    installed = json.loads(recorded or "{}")
    found = _ON_GITHUB.fullmatch(installed.get("url", ""))
    if found is None or "vcs_info" not in installed:
        return None
    return HarnessOrigin(found[1], installed["vcs_info"]["commit_id"])
