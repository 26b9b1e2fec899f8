"""Build images, each once, and say how that is going."""

import collections
import json
import os
import re
from collections.abc import Iterable, Iterator

from harness.install.cache import CacheEntry
from harness.install.job import Job
from harness.sandbox.docker_context import Context
from harness.sandbox.docker_engine import (
    REPOSITORY,
    engine,
    engine_without_logins,
    explained,
    image_id,
)
from harness.sandbox.docker_inside import ERROR_PREFIX, PROGRESS_PREFIX
from harness.support.errors import ConformError, InstallError, UsageError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.text import fold, printable

DEFAULT_BASE = "debian:bookworm-slim"
_NAME_A_BASE = "Name an image that the engine has, based on Debian 12, in CONFORM_BASE_IMAGE."
_TAIL_LINES = 15
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def base_image() -> str:
    return os.environ.get("CONFORM_BASE_IMAGE") or DEFAULT_BASE


def images_mark() -> CacheEntry:
    """A run holds this while it may start containers, so that `conform clean` leaves them."""
    return CacheEntry.of("images")


def provide_base(progress: Progress) -> str:
    """Pull the base image unless the engine has it, and return its id."""
    from docker.errors import APIError, DockerException

    name = base_image()
    if found := image_id(name):
        return found
    progress(f"Pulling the base image {name}")
    with explained(f"pull the base image {name}", _NAME_A_BASE):
        try:
            events = engine().pull(name, stream=True, decode=True)
        except DockerException as error:
            if isinstance(error, APIError):
                raise
            # The engine was never asked: the SDK failed by itself, as on a stale login.
            progress(f"note: {error}. Pulling without a login.")
            events = engine_without_logins().pull(name, stream=True, decode=True)
        errors = []
        for event in events:
            if message := _error_in(event):
                errors.append(message)
    if found := image_id(name):
        return found
    raise InstallError(f"Cannot pull the base image {name}: {' '.join(errors)}", _NAME_A_BASE)


def provide_image(stages: list[Context], private: dict[str, str], progress: Progress) -> str:
    """The tag of the last stage. Ports that install side by side wait for the stages they share.

    `private` are the build arguments that are no part of an image.
    """
    images_mark().hold()
    base = provide_base(progress)
    tags = [f"{REPOSITORY}:{stage.label}-{stage.digest(base)}" for stage in stages]
    if image_id(tags[-1]):
        return tags[-1]
    for stage, tag in zip(stages, tags, strict=True):
        entry = CacheEntry.of("image", tag)
        title = f"image {stage.label}"
        with entry.locked(title, progress):
            if not image_id(tag):  # another process may have built it while we waited
                with entry.job(title, progress) as job:
                    _build(stage, tag, private, job)
    return tags[-1]


def _build(context: Context, tag: str, private: dict[str, str], job: Job) -> None:
    folder = job.scratch / "context"
    context.write(folder)
    job.progress(f"{job.title}: building {tag}")
    with explained(f"build {tag}"):
        events = engine_without_logins().build(  # the base image is already here
            path=str(folder),
            tag=tag,
            target=context.stage,
            buildargs={**private, **context.arguments},
            network_mode="host",  # a proxy may be on loopback, and an engine may have no bridge
            rm=True,
            forcerm=True,
            decode=True,
        )
        last_lines = _show_progress(_lines(events, job), job)
    if not image_id(tag):
        raise _failure(job, last_lines)


def _show_progress(lines: Iterable[str], job: Job) -> list[str]:
    """Follow a build to its end, and return the last lines that its last step printed."""
    tail: collections.deque[str] = collections.deque(maxlen=_TAIL_LINES)
    step = ""  # such as "Step 3/9 : RUN ..."
    for line in lines:
        if line.startswith("Step "):
            step = line
            tail.clear()
        elif line.startswith(" ---> Running in") and " : RUN " in step:
            # Only a step that really runs is shown. A cached one prints no such line.
            number, _, _ = step.partition(" : ")
            job.progress(f"{job.title}: {number.lower()}")
        elif line.startswith(PROGRESS_PREFIX):
            job.progress(f"{job.title}: {line.removeprefix(PROGRESS_PREFIX)}")
        elif line.strip():
            tail.append(line)
    return list(tail)


def _error_in(event: Json) -> str:
    """The event's error message, or an empty string."""
    # Engines are dropping `error` for `errorDetail`.
    return str(event.get("errorDetail", {}).get("message") or event.get("error", ""))


def _lines(events: Iterable[Json], job: Job) -> Iterator[str]:
    """Log and yield a build's output in whole lines. The engine cuts it anywhere."""
    unfinished = ""
    for event in events:
        text = event.get("stream", "")
        if error := _error_in(event):
            text = f"\n{error}\n"
        *lines, unfinished = (unfinished + _COLOUR.sub("", text)).split("\n")
        for line in lines:
            yield job.write_log(f"{line}\n").removesuffix("\n")


def _failure(job: Job, tail: list[str]) -> ConformError:
    """The error that our installer raised in the build, or else one with the last lines."""
    for line in tail:
        if line.startswith(ERROR_PREFIX):
            status, message, next_step = json.loads(line.removeprefix(ERROR_PREFIX))
            kind = UsageError if status == UsageError.exit_status else InstallError
            said = message.partition("\nLog: ")[0]  # that log went with the build's container
            return kind(f"In the {job.title}: {said}\nLog: {job.log}", next_step)
    shown = "".join(f"\n    {fold(printable(line), 300)}" for line in tail)
    return InstallError(
        f"{job.title}: the build failed.{shown}\nLog: {job.log}",
        "Check the network, and that CONFORM_BASE_IMAGE, if set, is based on Debian 12 or later.",
    )
