"""Workers named with --tx. Each is sent the ports and installs them itself: no disk is shared."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from harness.scheduling.cells import Played
from harness.scheduling.plan import (
    Plan,
    PreparedSubject,
    Request,
    Row,
    check_files,
    choosing_of,
    is_bundled,
    with_baseline,
)
from harness.scheduling.subjects import difference
from harness.scheduling.workers.remote_install import SentCheckouts, harness_mark
from harness.support.errors import ConformError, UsageError
from harness.support.files import Json
from harness.support.progress import Progress

_EXAMPLE = "Write it as for pytest-xdist, such as --tx 4*ssh=HOST//python=PATH."
_SAME_HARNESS = "Install this version of the harness there, and name its Python with //python=PATH."
_EXIT_SECONDS = 5
_ON_THE_WORKER = """
try:
    from harness.scheduling.workers.remote_install import install_as_ordered
except ImportError as error:
    channel.send(("absent", str(error)))
else:
    install_as_ordered(channel)
"""


def _parse(words: str) -> tuple[int, str]:
    """How many workers, and the specification of one."""
    import execnet

    counted = re.fullmatch(r"(\d+)\*(.*)", words)
    count, text = (int(counted[1]), counted[2]) if counted else (1, words)
    try:
        spec = execnet.XSpec(text)
    except (ValueError, AttributeError, IndexError) as error:
        raise UsageError(f"--tx {words}: {error}.", _EXAMPLE) from None
    if not count or not (spec.popen or spec.ssh or spec.socket or spec.vagrant_ssh):
        raise UsageError(f"--tx {words} names no worker.", _EXAMPLE)
    # xdist's own default, made explicit so that installing and playing see the same folder.
    return count, text if spec.popen or spec.chdir else f"{text}//chdir=pyexecnetcache"


class RemoteMachines:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._machines = [_parse(words) for words in request.workers]
        self._installed: list[dict[Row, PreparedSubject]] = []  # for each machine

    def install(self, rows: list[Row], progress: Progress) -> dict[Row, PreparedSubject]:
        """Have every machine install the rows, and give what they agree on."""
        import execnet

        from harness.scheduling.workers.remote_install import order_for

        for target in self._request.targets:
            check_files(self._request, target)
        order, copies = order_for(self._request, rows)
        group = execnet.Group(execmodel="main_thread_only")
        try:
            channels = [self._connect(group, spec, order) for _, spec in self._machines]
            answers = self._listen(channels, progress)
        finally:
            group.terminate(_EXIT_SECONDS)
        for answer in answers:
            prepared_subjects = dict(zip(rows, map(PreparedSubject.from_json, answer), strict=True))
            self._installed.append(
                {
                    row: self._as_ours(row, each, copies[row[0]])
                    for row, each in prepared_subjects.items()
                }
            )
        return {row: self._agreed(row) for row in rows}

    def play(self, take: Callable[[Played], None], plan: Plan) -> None:
        from harness.scheduling.workers.controller import run_on_each

        workers = []
        for (count, spec), installed in zip(self._machines, self._installed, strict=True):
            own = {prepared.subject.id: prepared for prepared in installed.values()}
            workers.append((f"{count}*{spec}", replace(plan, prepared_subjects=own)))
        run_on_each(workers, take)

    def _connect(self, group: Any, spec: str, order: Json) -> Any:
        try:
            channel = group.makegateway(spec).remote_exec(_ON_THE_WORKER)
        except Exception as error:  # execnet's errors share no base class
            cause = str(error).strip().splitlines() or [type(error).__name__]
            raise ConformError(
                f"Cannot start the worker {spec}: {cause[-1]}",
                "Check that it can be reached, and that its Python and folder exist.",
            ) from None
        with contextlib.suppress(OSError):  # if it has given up already, its channel says why
            channel.send((harness_mark(), order))
        return channel

    def _listen(self, channels: list[Any], progress: Progress) -> list[list[Json]]:
        import execnet

        answers: dict[int, list[Json]] = {}
        messages = execnet.MultiChannel(channels).make_receive_queue(endmarker=("ended", ""))
        while len(answers) < len(channels):
            channel, (kind, content) = messages.get()
            index = channels.index(channel)
            worker = f"Worker {self._machines[index][1]}"
            if kind == "progress":
                progress(f"Worker {index + 1}: {content}")
            elif kind == "installed":
                answers[index] = json.loads(content)
            elif kind == "absent":
                raise ConformError(f"{worker} has no harness: {content}.", _SAME_HARNESS)
            elif kind == "different":
                raise ConformError(f"{worker} has {content}, not {harness_mark()}.", _SAME_HARNESS)
            elif kind == "failed":
                status, message, next_step = content
                kind_of_error = UsageError if status == UsageError.exit_status else ConformError
                raise kind_of_error(f"{worker}: {message}", next_step)
            elif index not in answers:
                raise ConformError(
                    f"{worker} ended while installing.", "Run `conform doctor` there."
                )
        return [answers[index] for index in range(len(channels))]

    def _as_ours(
        self, row: Row, prepared: PreparedSubject, origin: SentCheckouts
    ) -> PreparedSubject:
        """The worker knows a checkout and a port's folder only by its copies of them."""
        subject = prepared.subject
        if origin.source and subject.origin in ("checkout", "package"):
            checkout = origin.source
            subject = structs.replace(
                subject, source=checkout.source, commit=checkout.commit, dirty=checkout.dirty
            )
        if subject.libraries:
            subject = structs.replace(subject, libraries=origin.libraries)
        target = self._request.targets[row[0]]
        subject = structs.replace(
            subject,
            adapter="" if is_bundled(target.port) else str(target.port.folder),
            baseline=str(target.port.baseline or ""),
            no_baseline=False,  # the worker is told to load none
            chosen_by=choosing_of(target, row[1]),
        )
        ours = replace(prepared, subject=subject)
        return ours if subject.error else with_baseline(self._request, target, ours)

    def _agreed(self, row: Row) -> PreparedSubject:
        """Any worker may be given any cell, so a row runs only if all of them have it."""
        names = [spec for _, spec in self._machines]
        prepared_subjects = [installed[row] for installed in self._installed]
        for name, prepared in zip(names, prepared_subjects, strict=True):
            if error := prepared.subject.error:
                subject = structs.replace(prepared.subject, error=f"Worker {name}: {error}")
                return replace(prepared, subject=subject)
        for name, prepared in zip(names, prepared_subjects, strict=True):
            if differs := difference(prepared_subjects[0].subject, prepared.subject):
                raise ConformError(
                    f"Workers {names[0]} and {name} differ in {differs}.",
                    "Name a version, a --tmux and an --isolation that every worker has.",
                )
        return prepared_subjects[0]
