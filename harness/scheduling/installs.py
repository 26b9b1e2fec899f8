"""A run's installs while they are under way, so that a port that is ready need not wait."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait

from harness.scheduling.plan import PreparedSubject, Request, Row, start_installs
from harness.support.progress import Progress

# Ports that are ready together share the workers, which is quicker than taking turns.
_GRACE_SECONDS = 2


def as_they_become_ready(
    request: Request, rows: list[Row], isolation: str, progress: Progress
) -> Iterator[dict[Row, PreparedSubject]]:
    """Each time, the rows whose installs have ended since the last."""
    under_way = start_installs(request, rows, isolation, progress)
    while under_way:
        wait(under_way, return_when=FIRST_COMPLETED)
        ended = wait(under_way, _GRACE_SECONDS).done
        ready: dict[Row, PreparedSubject] = {}
        for future in under_way:
            if future in ended:
                ready |= future.result()
        under_way = [future for future in under_way if future not in ended]
        yield ready
