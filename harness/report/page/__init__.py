"""index.html: one file that needs no network, and no JavaScript to be read."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from harness.model.exit_status import exit_status
from harness.model.run import Run
from harness.report import screen
from harness.report.comparison.catalog import catalog_ports, departures
from harness.report.history import History
from harness.report.page.outline import Outline
from harness.report.page.packing import ViewStore
from harness.report.page.templating import TEMPLATES
from harness.report.page.trends import Trends
from harness.report.page.views import Drawer, PageViews
from harness.report.private import PrivatePaths
from harness.report.shared import shared_rows
from harness.report.svg import FONT
from harness.support.progress import Progress
from harness.support.text import count


@dataclass(frozen=True)
class Extras:
    """What a page shows if it is given it, and is whole without."""

    history: History | None = None  # its last run is the page's
    draw: Drawer | None = None


def page(run: Run, folder: Path, progress: Progress, extras: Extras | None = None) -> str:
    """The page's HTML. Recordings are read from `folder` one at a time, and none is kept."""
    extras = extras or Extras()
    paths = PrivatePaths(run)
    run = paths.hide_run(run)
    outline = Outline(run)
    views = PageViews(outline, Trends(extras.history), extras.draw, folder, paths, progress)

    # The main views are always there. The others get the room that is left.
    main = views.render(
        "main.html",
        status=exit_status(run),
        shared=shared_rows(run, outline.leaders),
        catalog=departures(run, catalog_ports(outline.leaders)),
    )
    store = ViewStore(len(main.encode()))
    for name, render in views.most_needed_first():
        store.add(name, render)
    store.close()
    if store.left_out:
        progress(
            f"index.html has no room for {count(len(store.left_out), 'view')}; "
            "`conform report --port PORT` writes a page of one port."
        )

    script = (TEMPLATES / "page.js").read_text("utf-8")
    style = (TEMPLATES / "page.css").read_text("utf-8")
    style += f".tmux text{{font:12px {FONT};white-space:pre}}{screen.STYLE}"
    return views.render(
        "page.html",
        main=Markup(main),
        store=store,
        style=Markup(style),
        script=Markup(script),
        # The page's Content-Security-Policy lets only the script with this hash run.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
