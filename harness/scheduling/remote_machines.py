"""Workers named with --tx. Each is sent the ports and installs them itself: no disk is shared."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from harness.scheduling.baselines import with_baseline
from harness.scheduling.cell_job import cell_job, taking_played
from harness.scheduling.cells import Played
from harness.scheduling.installs import ReadySubjects, check_files
from harness.scheduling.plan import Plan
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.remote_install import SentCheckouts, harness_mark, order_for
from harness.scheduling.request import Request, RequestedSubject
from harness.scheduling.subjects import adapter_folder, choosing_of, difference
from harness.scheduling.workers.jobs import WorkerGroup
from harness.support.errors import ConformError, UsageError
from harness.support.files import Json
from harness.support.progress import Progress

_EXAMPLE = "Write it as for pytest-xdist, such as --tx 4*ssh=HOST//python=PATH."
_SAME_HARNESS = "Install this version of the harness there, and name its Python with //python=PATH."
_EXIT_SECONDS = 5
# execnet runs this text there. It must be able to answer where the harness is not installed.
_ON_THE_WORKER = """
try:
    from harness.scheduling.remote_install import install_as_ordered
except ImportError as error:
    channel.send(("absent", str(error)))
else:
    install_as_ordered(channel)
"""


@dataclass(frozen=True)
class _Machine:
    """One --tx."""

    spec: str  # execnet's specification of one worker
    workers: int


def _parse_tx(words: str) -> _Machine:
    import execnet

    count = 1
    text = words
    if counted := re.fullmatch(r"(\d+)\*(.*)", words):
        count = int(counted[1])
        text = counted[2]
    try:
        spec = execnet.XSpec(text)
    except (ValueError, AttributeError, IndexError) as error:
        raise UsageError(f"--tx {words}: {error}.", _EXAMPLE) from None
    has_a_transport = spec.popen or spec.ssh or spec.socket or spec.vagrant_ssh
    if not count or not has_a_transport:
        raise UsageError(f"--tx {words} names no worker.", _EXAMPLE)
    if not spec.popen and not spec.chdir:
        # xdist's own default, made explicit so that installing and playing see the same folder.
        text += "//chdir=pyexecnetcache"
    return _Machine(text, count)


class RemoteMachines:
    """The machines of --tx. Call `install` once, and then `play`.

    execnet and pytest are imported late, because most runs need neither.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._machines = [_parse_tx(words) for words in request.workers]
        self._installed: list[ReadySubjects] = []  # for each machine

    def install(self, subjects: list[RequestedSubject], progress: Progress) -> ReadySubjects:
        """Have every machine install the subjects, and give what they agree on."""
        import execnet

        for target in self._request.targets:
            check_files(self._request, target)
        order, checkouts = order_for(self._request, subjects)
        group = execnet.Group(execmodel="main_thread_only")
        try:
            channels = [self._connect(group, machine.spec, order) for machine in self._machines]
            answers = self._listen(channels, progress)
        finally:
            group.terminate(_EXIT_SECONDS)
        for answer in answers:
            ready = {}
            for requested, stored in zip(subjects, answer, strict=True):
                prepared = PreparedSubject.from_json(stored)
                ready[requested] = self._with_our_paths(
                    requested, prepared, checkouts[requested.target]
                )
            self._installed.append(ready)
        return {requested: self._agreed(requested) for requested in subjects}

    def play(self, take: Callable[[Played], None], plan: Plan) -> None:
        from harness.scheduling.workers.pool import run_on_workers

        groups = []
        for machine, installed in zip(self._machines, self._installed, strict=True):
            # The plans have the same cells, and differ in where the ports are installed.
            own = {prepared.subject.id: prepared for prepared in installed.values()}
            job = cell_job(replace(plan, prepared_subjects=own))
            groups.append(WorkerGroup(job, machine.workers, machine.spec))
        run_on_workers(groups, taking_played(take))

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
        """Pass progress on, until every machine has answered with its installed subjects."""
        import execnet

        answers: dict[int, list[Json]] = {}
        messages = execnet.MultiChannel(channels).make_receive_queue(endmarker=("ended", ""))
        while len(answers) < len(channels):
            channel, (kind, content) = messages.get()
            index = channels.index(channel)
            worker = f"Worker {self._machines[index].spec}"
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
            elif index not in answers:  # its channel has closed
                raise ConformError(
                    f"{worker} ended while installing.", "Run `conform doctor` there."
                )
        return [answers[index] for index in range(len(channels))]

    def _with_our_paths(
        self, requested: RequestedSubject, prepared: PreparedSubject, sent: SentCheckouts
    ) -> PreparedSubject:
        """The worker knows a checkout and a port's folder only by its copies of them."""
        subject = prepared.subject
        if sent.source and subject.origin in ("checkout", "package"):
            checkout = sent.source
            subject = structs.replace(
                subject, source=checkout.source, commit=checkout.commit, dirty=checkout.dirty
            )
        if subject.libraries:
            subject = structs.replace(subject, libraries=sent.libraries)
        target = self._request.targets[requested.target]
        subject = structs.replace(
            subject,
            adapter=adapter_folder(target.port),
            baseline=str(target.port.baseline or ""),
            no_baseline=False,  # the worker is told to load none
            chosen_by=choosing_of(target, requested.tmux),
        )
        ours = replace(prepared, subject=subject)
        if subject.error:
            return ours
        return with_baseline(self._request, target, ours)

    def _agreed(self, requested: RequestedSubject) -> PreparedSubject:
        """Any worker may be given any cell, so a subject runs only if all have the same one."""
        copies = [installed[requested] for installed in self._installed]
        for machine, prepared in zip(self._machines, copies, strict=True):
            if error := prepared.subject.error:
                subject = structs.replace(prepared.subject, error=f"Worker {machine.spec}: {error}")
                return replace(prepared, subject=subject)
        for machine, prepared in zip(self._machines, copies, strict=True):
            if differs := difference(copies[0].subject, prepared.subject):
                raise ConformError(
                    f"Workers {self._machines[0].spec} and {machine.spec} differ in {differs}.",
                    "Name a version, a --tmux and an --isolation that every worker has.",
                )
        return copies[0]
