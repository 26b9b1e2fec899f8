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
from harness.scheduling.installs import install
from harness.scheduling.request import Request, RequestedSubject
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.progress import Progress


@dataclass(frozen=True)
class SentCheckouts:
    """The folders of which a worker is sent copies, as a report names them."""

    source: Checkout | None
    libraries: list[Checkout]


@dataclass(frozen=True)
class _SentFolder:
    name: str
    fingerprint: str  # a worker that has unpacked the same files before uses those
    archive: bytes


@dataclass(frozen=True)
class _SentTarget:
    """A Target, with an archive in the place of each of its folders."""

    port: Json  # the fields of a Port
    port_folder: _SentFolder
    base_folder: _SentFolder | None  # of the port that it extends
    version: str | None
    source: _SentFolder | None
    libraries: list[_SentFolder]
    server: tuple[str, ...] | None
    mounts: list[str]
    is_vouched_for: bool  # the worker cannot tell: there every port is a copy


@dataclass(frozen=True)
class _InstallOrder:
    targets: list[_SentTarget]
    subjects: list[RequestedSubject]
    isolation: str
    deadlines: Json
    programs: list[str]


def order_for(
    request: Request, subjects: list[RequestedSubject]
) -> tuple[Json, list[SentCheckouts]]:
    """The order, and for each target what only this machine knows of its checkouts."""
    targets = []
    checkouts = []
    for target in request.targets:
        port = target.port
        source = read_source(target.source) if target.source else None
        libraries = read_libraries(target)
        sent = _SentTarget(
            port=_port_without_folders(port),
            port_folder=_pack(read_source(port.folder)),
            base_folder=_pack(read_source(port.base)) if port.base else None,
            version=target.version,
            source=_pack(source) if source else None,
            libraries=[_pack(library) for library in libraries],
            server=target.server,
            mounts=[str(mount) for mount in target.mounts],
            is_vouched_for=is_vouched_for(target),
        )
        targets.append(sent)
        described = [library.described() for library in libraries]
        checkouts.append(SentCheckouts(source.described() if source else None, described))
    order = _InstallOrder(targets, subjects, request.isolation, request.deadlines, request.programs)
    return to_json(order), checkouts


def _port_without_folders(port: Port) -> Json:
    fields = asdict(replace(port, source=None, scenarios=None, baseline=None, libraries=()))
    del fields["folder"], fields["base"]
    fields["surfaces"] = to_json(port.surfaces)
    return fields


def _pack(source: Source) -> _SentFolder:
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        copy = source.copy_to(Path(scratch, "copy"))
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            archive.add(copy, source.path.name)
    return _SentFolder(source.path.name, source.fingerprint, packed.getvalue())


def _unpack(packed: _SentFolder, progress: Progress) -> Path:
    def extract(job: Job) -> Json:
        with tarfile.open(fileobj=io.BytesIO(packed.archive)) as archive:
            unpack(archive, job.folder)
        return {}

    entry = CacheEntry.of("sent", packed.name, packed.fingerprint)
    entry.provide(packed.name, extract, progress)
    return entry.folder / packed.name


def _unpack_target(sent: _SentTarget, progress: Progress) -> Target:
    folder = _unpack(sent.port_folder, progress)
    base = _unpack(sent.base_folder, progress) if sent.base_folder else None
    surfaces = from_json(sent.port["surfaces"], tuple[Surface, ...])
    port = replace(Port(**sent.port, folder=folder, base=base), surfaces=surfaces)
    source = _unpack(sent.source, progress) if sent.source else None
    libraries = tuple(_unpack(library, progress) for library in sent.libraries)
    mounts = tuple(map(Path, sent.mounts))
    return Target(port, sent.version, source, sent.server, mounts, libraries, is_copy=True)


def install_as_ordered(channel: Any) -> None:
    """Runs on the worker, and answers on the execnet channel that brought the order."""

    def progress(message: str) -> None:
        # execnet refuses a string that is not valid UTF-8, as the name of a file may be.
        channel.send(("progress", message.encode(errors="replace").decode()))

    mark, order = channel.receive()
    if mark != harness_mark():
        channel.send(("different", harness_mark()))
        return
    try:
        installed = _carry_out(from_json(order, _InstallOrder), progress)
    except ConformError as error:
        channel.send(("failed", (error.exit_status, error.message, error.next_step)))
    else:
        channel.send(("installed", json.dumps(installed)))


def _carry_out(order: _InstallOrder, progress: Progress) -> list[Json]:
    """Gives a PreparedSubject, as JSON, for each subject of the order."""
    targets = []
    not_vouched_for = []
    for sent in order.targets:
        target = _unpack_target(sent, progress)
        targets.append(target)
        if not sent.is_vouched_for:
            not_vouched_for.append(target)
    isolation, why = choose_isolation(order.isolation, not_vouched_for, progress)
    progress(f"Isolation: {isolation} ({why}).")
    # The controller adds the known failures, from the user's own files.
    request = Request(
        targets, [], use_baseline=False, deadlines=order.deadlines, more_programs=order.programs
    )
    ready = install(request, order.subjects, isolation, progress)
    return [ready[subject].to_json() for subject in order.subjects]


def harness_mark() -> str:
    """The version of the harness and its contracts. A worker judges cells, so it needs ours."""
    return f"harness {__version__} with contracts {contracts_digest()[:12]}"
