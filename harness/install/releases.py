"""Turn `latest`, or the name of a branch or tag, into a version or commit that never moves."""

import dataclasses
import re

from harness.install.cache import CacheEntry
from harness.install.installer import InstallRequest
from harness.install.repository import Repository
from harness.model.ports import Port, Target
from harness.support.errors import InstallError, UsageError
from harness.support.progress import Progress
from harness.support.text import fold
from harness.support.versions import is_commit, release_order

LATEST = "latest"
# These ecosystems name a program that is already here, and install no package.
WITHOUT_PACKAGE = ("server", "bundled", "harness")
_REFERENCE = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)


def resolve(target: Target, progress: Progress) -> Target:
    """`target` with a version that can go into a cache key. Most are given back as they are."""
    port, wanted = target.port, target.version
    is_local = target.source or target.server or port.install["ecosystem"] in WITHOUT_PACKAGE
    if wanted == LATEST and is_local:
        raise UsageError(
            f"{port.name}@latest: only a release that is installed can be the latest.",
            "Name the version that this server is, or leave the @ out.",
        )
    if wanted is None or is_local:
        return target
    if is_commit(wanted) or release_order(wanted):  # these never move
        return target
    if wanted == LATEST:
        version = latest_release(port, progress)
    else:
        version = _commit_of(port, wanted, progress)
    progress(f"{port.name}@{wanted} is {version}.")
    return dataclasses.replace(target, version=version)


def latest_release(port: Port, progress: Progress) -> str:
    """What the port's registry calls its latest, as the ecosystem's own client tells it."""
    from harness.install.ecosystems import ECOSYSTEMS

    title = f"{port.name}@latest"
    entry = CacheEntry.of(f"{port.name}-latest", port.install)
    with entry.locked(title, progress), entry.job(title, progress) as job:
        no_lock = job.scratch / "no-lock"
        request = InstallRequest(port.install, port.repository, LATEST, no_lock, job.scratch)
        version = ECOSYSTEMS[port.install["ecosystem"]].latest(request, job).strip()
    if release_order(version) is None:
        cause = "no release was found"
        if version:
            cause += f": got {fold(version, 80)!r}"
        raise InstallError(
            f"{title}: {cause}.\nLog: {job.log}",
            f"Name a version, as in {port.name}@{port.version}.",
        )
    return version.removeprefix("v")


def _commit_of(port: Port, reference: str, progress: Progress) -> str:
    title = f"{port.name}@{reference}"
    if not _REFERENCE.fullmatch(reference):
        raise UsageError(
            f"{title}: that is not a version, nor the name of a branch or tag.",
            f"Write it as in {port.name}@{port.version}.",
        )
    entry = CacheEntry.of(f"{port.name}-reference", port.repository)
    with entry.locked(title, progress), entry.job(title, progress) as job:
        return Repository(port.repository, job).commit_of(reference)
