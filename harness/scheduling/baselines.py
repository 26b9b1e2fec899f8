"""Give an installed subject its baseline, and the notes on how it will be judged."""

from dataclasses import replace

from msgspec import structs

from harness.baseline.layers import Baseline, can_be_written, is_triaged
from harness.model.ports import NEWEST_TMUX, Port, Target
from harness.model.subject import Subject
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request
from harness.scheduling.subjects import is_release, release_of
from harness.support.errors import InvalidFile
from harness.support.versions import release_order, tmux_order


def with_baseline(request: Request, target: Target, prepared: PreparedSubject) -> PreparedSubject:
    subject = prepared.subject
    port = target.port
    release = release_of(target, subject.version)
    is_local = target.is_local or subject.origin == "commit"
    notes = list(subject.notes)
    if request.use_baseline:
        baseline = Baseline.of(port, release, is_local)
        notes += baseline.notes
        if not is_triaged(port, release):
            command = _command_to_accept(request, port, subject)
            subject = structs.replace(subject, accept_with=command)
    else:
        baseline = _baseline_if_readable(port, release, is_local)
        subject = structs.replace(subject, no_baseline=True)
    if request.advisory and not is_triaged(port, release):
        subject = structs.replace(subject, untriaged=True)
    notes += _notes_on_release(request, port, release, subject)
    subject = structs.replace(subject, notes=list(dict.fromkeys(notes)))
    return replace(prepared, subject=subject, baseline=baseline)


def _baseline_if_readable(port: Port, release: str, is_local: bool) -> Baseline:
    try:
        return Baseline.of(port, release, is_local)
    except InvalidFile:  # --no-baseline is a way past a broken file
        return Baseline()


def _command_to_accept(request: Request, port: Port, subject: Subject) -> list[str]:
    words = ["conform", "baseline"]
    if len(request.targets) > 1:
        words.append(port.name)
    if not can_be_written(port, is_release(subject)):
        words += ["--baseline", f"{port.name}-known.toml"]
    return words


def _notes_on_release(request: Request, port: Port, release: str, subject: Subject) -> list[str]:
    notes = []
    states_no_version = not release_order(release) and port.version != release
    if subject.origin == "checkout" and states_no_version:
        notes.append(
            f"The checkout states no version, so it is taken for {port.version}. A shallow clone "
            "lacks the tag that would say: `git fetch --unshallow --tags` gets it."
        )
    if _misses_main_path_of_waits(request, port, release, subject.tmux):
        notes.append(
            f"Below tmux {port.polls_below_tmux} its waits poll, so this run misses their main "
            f"path. Add --tmux {NEWEST_TMUX} to judge that."
        )
    return notes


def _misses_main_path_of_waits(request: Request, port: Port, release: str, tmux: str) -> bool:
    if not port.polls_below_tmux or NEWEST_TMUX in request.tmuxes:
        return False
    installed = release_order(release)
    current = release_order(port.version)
    if installed and current and installed < current:
        return False  # earlier releases of the port poll on every tmux
    return tmux_order(tmux) < tmux_order(port.polls_below_tmux)
