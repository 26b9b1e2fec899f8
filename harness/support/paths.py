"""Where the harness keeps its data and its cache."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the data inside the package; a checkout keeps it beside it.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
PORTS = DATA / "ports"
CONTRACTS = DATA / "contracts"
DEFAULT_OUT = Path("reports/latest")


def cache_dir() -> Path:
    if chosen := os.environ.get("CONFORM_CACHE"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("libtmux-conform").resolve()
