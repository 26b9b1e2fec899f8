"""The order that a --tx worker is sent before any cell, and how the worker carries it out."""

import io
import json
import tarfile
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness import __version__
from harness.contract.files import contracts_digest
from harness.install.cache import CacheEntry
from harness.install.checkout import Source, read_source, unpack
from harness.install.job import Job
from harness.install.packages import read_libraries
from harness.model.adapter import Surface
from harness.model.ports import Checkout, Port, Target
from harness.model.stored import from_json, to_json
from harness.sandbox.choose import choose_isolation, is_vouched_for
from harness.scheduling.plan import Request, Row, install
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.progress import Progress


@dataclass(frozen=True)
class SentCheckouts:
    """The folders of which a worker is sent copies, as a report names them."""

    source: Checkout | None
    libraries: list[Checkout]


def order_for(request: Request, rows: list[Row]) -> tuple[Json, list[SentCheckouts]]:
    """The order, and for each target what only this machine knows of its checkout."""
    targets, origins = [], []
    for target in request.targets:
        source = read_source(target.source) if target.source else None
        libraries = read_libraries(target)
        targets.append(
            {
                "port": _pack_port(target.port),
                "version": target.version,
                "source": _pack(source) if source else None,
                "libraries": [_pack(library) for library in libraries],
                "server": target.server,
                "mounts": [str(mount) for mount in target.mounts],
                "is_vouched_for": is_vouched_for(target),
            }
        )
        described = [library.described() for library in libraries]
        origins.append(SentCheckouts(source.described() if source else None, described))
    # The controller adds the known failures, from the user's own files.
    settings = {"use_baseline": False, "deadlines": request.deadlines}
    order = {"targets": targets, "rows": rows, "isolation": request.isolation, "settings": settings}
    return order, origins


def _pack_port(port: Port) -> Json:
    packed = asdict(replace(port, source=None, scenarios=None, baseline=None, libraries=()))
    packed["surfaces"] = to_json(port.surfaces)
    packed["folder"] = _pack(read_source(port.folder))
    packed["base"] = _pack(read_source(port.base)) if port.base else None
    return packed


def _pack(source: Source) -> Json:
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        copy = source.copy_to(Path(scratch, "copy"))
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            archive.add(copy, source.path.name)
    return {"name": source.path.name, "id": source.fingerprint, "archive": packed.getvalue()}


def _unpack(packed: Json, progress: Progress) -> Path:
    def extract(job: Job) -> Json:
        with tarfile.open(fileobj=io.BytesIO(packed["archive"])) as archive:
            unpack(archive, job.folder)
        return {}

    entry = CacheEntry.of("sent", packed["name"], packed["id"])
    entry.provide(packed["name"], extract, progress)
    return entry.folder / str(packed["name"])


def _target(sent: Json, progress: Progress) -> Target:
    folders = {
        key: _unpack(sent["port"][key], progress) for key in ("folder", "base") if sent["port"][key]
    }
    surfaces = from_json(sent["port"]["surfaces"], tuple[Surface, ...])
    port = Port(**{**sent["port"], **folders, "surfaces": surfaces})
    source = _unpack(sent["source"], progress) if sent["source"] else None
    libraries = tuple(_unpack(library, progress) for library in sent["libraries"])
    mounts = tuple(map(Path, sent["mounts"]))
    return Target(port, sent["version"], source, sent["server"], mounts, libraries, is_copy=True)


def install_as_ordered(channel: Any) -> None:
    """Runs on the worker, and answers on the execnet channel that brought the order."""

    def progress(message: str) -> None:
        channel.send(("progress", message.encode(errors="replace").decode()))

    mark, order = channel.receive()
    if mark != harness_mark():
        channel.send(("different", harness_mark()))
        return
    try:
        targets, unknown = [], []
        for sent in order["targets"]:
            targets.append(_target(sent, progress))
            if not sent["is_vouched_for"]:  # here every port is a copy, and none looks bundled
                unknown.append(targets[-1])
        isolation, why = choose_isolation(order["isolation"], unknown, progress)
        progress(f"Isolation: {isolation} ({why}).")
        request = Request(targets, [], **order["settings"])
        ready = install(request, order["rows"], isolation, progress)
    except ConformError as error:
        channel.send(("failed", (error.exit_status, error.message, error.next_step)))
    else:
        channel.send(("installed", json.dumps([ready[row].to_json() for row in order["rows"]])))


def harness_mark() -> str:
    """Workers judge their own cells, so theirs must equal ours."""
    return f"harness {__version__} with contracts {contracts_digest()[:12]}"
