"""Install the subjects of a request. Different ports are installed side by side."""

import functools
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from msgspec import structs

from harness.adapters.ports import surface_for, surface_of_installed
from harness.baseline.layers import Baseline
from harness.install.releases import resolve
from harness.install.tools import tmux_versions
from harness.model.ports import Port, Target
from harness.sandbox.choose import backend_named
from harness.sandbox.programs import with_programs
from harness.sandbox.session import require_working_tmux
from harness.scheduling.baselines import with_baseline
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request, RequestedSubject
from harness.scheduling.subjects import choosing_of, describe, release_of
from harness.support import secrets
from harness.support.background import in_background
from harness.support.errors import ConformError, UsageError
from harness.support.progress import Progress

ReadySubjects = dict[RequestedSubject, PreparedSubject]

# Ports that are ready together share the workers, which is quicker than taking turns.
_GRACE_SECONDS = 2


def install(
    request: Request, subjects: list[RequestedSubject], isolation: str, progress: Progress
) -> ReadySubjects:
    """Wait for every install. A subject that could not be installed has the reason in `error`."""
    ready: ReadySubjects = {}
    for future in _start_installs(request, subjects, isolation, progress):
        ready |= future.result()
    return ready


def as_they_become_ready(
    request: Request, subjects: list[RequestedSubject], isolation: str, progress: Progress
) -> Iterator[ReadySubjects]:
    """Like `install`, but gives the subjects in batches, so that a quick port need not wait."""
    under_way = _start_installs(request, subjects, isolation, progress)
    while under_way:
        wait(under_way, return_when=FIRST_COMPLETED)
        ended = wait(under_way, _GRACE_SECONDS).done
        ready: ReadySubjects = {}
        for future in under_way:
            if future in ended:
                ready |= future.result()
        under_way = [future for future in under_way if future not in ended]
        yield ready


def check_files(request: Request, target: Target) -> None:
    """Refuse a bad baseline, or a release with no surface, before anything is installed."""
    if request.use_baseline:
        Baseline.of(target.port, target.port.version)
    surface_for(target.port, target.version)


def needs_built_server(port: Port) -> bool:
    """Whether the port can run only with --server."""
    return port.install["ecosystem"] == "server" and "command" not in port.install


def not_installed(target: Target, tmux: str, isolation: str, why: str) -> PreparedSubject:
    """A subject that cannot be played, for the reason given."""
    if target.version:
        version = target.version
    elif target.source or target.server:
        version = "local"
    else:
        version = target.port.version
    subject = describe(target, version, tmux, isolation)
    subject = structs.replace(subject, chosen_by=choosing_of(target, tmux), error=secrets.hide(why))
    return PreparedSubject(subject, None)


def _start_installs(
    request: Request, subjects: list[RequestedSubject], isolation: str, progress: Progress
) -> list[Future[ReadySubjects]]:
    """Start a thread for each target."""
    by_target: dict[int, list[RequestedSubject]] = {}
    for subject in subjects:
        by_target.setdefault(subject.target, []).append(subject)
    for index in by_target:
        check_files(request, request.targets[index])
    futures = []
    for index, of_target in by_target.items():
        target = request.targets[index]
        work = functools.partial(_prepare_target, request, target, of_target, isolation, progress)
        futures.append(in_background(work))
    return futures


def _prepare_target(
    request: Request,
    target: Target,
    subjects: list[RequestedSubject],
    isolation: str,
    progress: Progress,
) -> ReadySubjects:
    """Install one target for each tmux on which it is wanted."""
    try:
        target = resolve(target, progress)  # once, so that every tmux gets the same release
    except ConformError as error:
        if _is_the_users_mistake(error):
            raise
        return {each: not_installed(target, each.tmux, isolation, str(error)) for each in subjects}
    return {each: _prepare(request, target, each.tmux, isolation, progress) for each in subjects}


def _prepare(
    request: Request, target: Target, tmux: str, isolation: str, progress: Progress
) -> PreparedSubject:
    try:
        environment = backend_named(isolation).prepare(target, tmux, progress)
        if tmux not in tmux_versions():  # it is the user's own, which we have never tried
            require_working_tmux(environment)
        environment = with_programs(environment, request.programs, progress)
    except ConformError as error:
        if _is_the_users_mistake(error):
            raise
        return not_installed(target, tmux, isolation, str(error))
    installed = environment.installed
    tools = environment.tools
    surface = surface_of_installed(target.port, release_of(target, installed.version))
    subject = describe(target, installed.version, tools.tmux_version, isolation)
    launch = structs.replace(surface.launch, **request.deadlines)
    subject = structs.replace(
        subject,
        chosen_by=choosing_of(target, tmux),
        origin=installed.origin,
        source=installed.source,
        commit=installed.commit,
        dirty=installed.dirty,
        libraries=installed.libraries,
        toolchain=installed.toolchain,
        dependencies=installed.dependencies,
        notes=[*installed.notes, *tools.notes],
        missing_programs=list(tools.missing_programs),
        surface=structs.replace(surface, launch=launch),
    )
    return with_baseline(request, target, PreparedSubject(subject, environment))


def _is_the_users_mistake(error: ConformError) -> bool:
    """A wrong option or file ends the whole run. Any other error costs only its subject."""
    return error.exit_status == UsageError.exit_status
