"""Fetch one file, from its own address or from the user's mirror, and check its hash."""

import logging
import os
import re
import shutil
import ssl
import time
from pathlib import Path

from harness.install.job import ASK_SECONDS, Job
from harness.support.errors import InstallError, root_cause
from harness.support.secrets import hide, without_login

MIRROR_VARIABLE = "CONFORM_ARCHIVE_MIRROR"
_CHUNK_BYTES = 2**18
_PROGRESS_SECONDS = 5
_RETRIES = 2


def mirror() -> str:
    """The user's mirror, or "". It is a base address or a folder, with each file under its name."""
    return os.environ.get(MIRROR_VARIABLE, "")


def mirror_folder() -> Path | None:
    """The mirror, if it is a folder and not an address."""
    if not mirror() or "://" in mirror():
        return None
    return Path(mirror()).expanduser()


def file_name(address: str) -> str:
    return address.rpartition("/")[2]


def download(job: Job, address: str, sha256: str) -> Path:
    """The file, in the job's scratch folder. One with another hash is never kept."""
    return _retrieve(job, address, f"sha256:{sha256}")


def published_hash(job: Job, address: str) -> str:
    """The hash in the `.sha256` file that is published beside `address`."""
    listing = _retrieve(job, f"{address}.sha256", None)
    found = re.match(rb"[0-9a-fA-F]{64}\b", listing.read_bytes())
    if not found:
        raise InstallError(
            f"{job.title}: {listing.name} does not start with a SHA-256. Nothing was installed.",
            _how_to_supply(f"{address}.sha256"),
        )
    return found[0].decode()


def _retrieve(job: Job, address: str, known_hash: str | None) -> Path:
    import pooch
    import requests

    name = file_name(address)
    source = f"{mirror().rstrip('/')}/{name}" if mirror() else address
    shown = hide(without_login(source))
    folder = mirror_folder()
    if folder and not (folder / name).is_file():
        raise InstallError(f"{job.title}: {folder} holds no {name}.", _how_to_supply(address))

    def copy(_: str, destination: str, __: object) -> None:
        shutil.copyfile(Path(source).expanduser(), destination)

    # requests would trust only its own list of authorities, and not the system's.
    trusted = os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
    over_http = pooch.HTTPDownloader(
        progressbar=_DownloadProgress(job, name),
        chunk_size=_CHUNK_BYTES,
        timeout=ASK_SECONDS,
        verify=trusted or True,
    )
    pooch.get_logger().setLevel(logging.ERROR)
    job.progress(f"{job.title}: fetching {shown}")
    downloader = copy if folder else over_http
    fetcher = pooch.Pooch(
        path=job.scratch,
        base_url="",
        registry={name: known_hash},
        urls={name: source},
        retry_if_failed=0 if folder else _RETRIES,
    )
    try:
        return Path(fetcher.fetch(name, downloader=downloader))
    except requests.RequestException as error:
        cause = hide(root_cause(error))
        message = f"{name} could not be downloaded from {shown}: {cause}."
    except ValueError:  # how pooch reports a wrong hash
        message = f"{name} from {shown} does not have the hash {known_hash}. Nothing was installed."
    raise InstallError(f"{job.title}: {message}", _how_to_supply(address))


def _how_to_supply(address: str) -> str:
    return (
        f"Download {hide(without_login(address))} on any machine, put it in a folder, "
        f"and name that folder, or the address of a mirror, in {MIRROR_VARIABLE}."
    )


class _DownloadProgress:
    """The progress bar that pooch drives. It says a line now and then, which also suits a log."""

    def __init__(self, job: Job, name: str) -> None:
        self.total = 0  # pooch sets it
        self._job = job
        self._name = name
        self._received = 0
        self._last_reported = time.monotonic()

    def update(self, size: int) -> None:
        self._received += size
        if time.monotonic() - self._last_reported >= _PROGRESS_SECONDS:
            self._report(self._received)

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        if self.total >= 2**20:
            self._report(self.total)

    def _report(self, received: int) -> None:
        self._last_reported = time.monotonic()
        of_total = f" of {self.total >> 20}" if self.total else ""
        self._job.progress(f"{self._job.title}: {self._name}: {received >> 20}{of_total} MiB")
