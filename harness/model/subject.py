"""A subject, as run.json describes it: what was tested, and where that came from."""

from harness.model.adapter import Surface
from harness.model.ports import Checkout
from harness.model.stored import Record, always_written


class Choosing(Record, frozen=True):
    """How a command line chose a subject."""

    target: str  # PORT[@VERSION]
    tmux: str
    source: str = ""  # --from
    libraries: list[str] = []  # --with
    server: str = ""
    mounts: list[str] = []


class Subject(Record, frozen=True):
    """A port at one version on one tmux: a row of the matrix."""

    id: str
    port: str
    language: str
    repository: str
    is_port: bool
    version: str
    tmux: str
    isolation: str  # empty if it was judged from a transcript
    origin: str = ""  # a harness.model.ports.Origin; absent if it was never installed
    recorded_origin: str = ""  # of a live run that is judged again: the origin that it had
    adapter: str = ""  # its folder, unless it comes with the harness
    baseline: str = ""  # the file of --baseline
    source: str = ""
    commit: str | None = always_written(None)
    dirty: bool = always_written(False)
    libraries: list[Checkout] = []  # those of --with
    toolchain: str = ""
    dependencies: dict[str, str] = always_written({})
    notes: list[str] = always_written([])
    missing_programs: list[str] = []  # some scenarios need them, and they could not be installed
    surface: Surface | None = None
    error: str = ""  # why it did not run
    left_out: bool = False  # it was never meant to run, so that is no fault of the run
    chosen_by: Choosing | None = None
    stopped_early: bool = False  # it did not start, or its adapter does not fit it
    no_baseline: bool = False  # --no-baseline
    accept_with: list[str] = []  # it has no baseline, and this command writes one
    untriaged: bool = False  # --advisory: it has no baseline, and its failures do not count
