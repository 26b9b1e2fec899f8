"""Another commit of this repository, to measure against."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def checkout(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "-q", "--no-checkout", str(ROOT), str(folder)], check=True)
    subprocess.run(["git", "checkout", "-q", "--detach", commit], cwd=folder, check=True)
    return folder


def resolve(name: str) -> str:
    """The id of the commit with this name, or "" if there is none. A clone has other names."""
    words = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    return subprocess.run(words, cwd=ROOT, capture_output=True, text=True).stdout.strip()
