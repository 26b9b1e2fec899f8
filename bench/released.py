"""The release that the speed targets are measured against, from this repository's history."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "56170a8"


def checkout(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "-q", "--no-checkout", str(ROOT), str(folder)], check=True)
    subprocess.run(["git", "checkout", "-q", commit], cwd=folder, check=True)
    return folder
