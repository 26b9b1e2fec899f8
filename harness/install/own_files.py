"""The runs, transcripts and adapters in a checkout. They are neither copied nor built."""

import re
from pathlib import Path

from harness.support.files import has_signature

RUN_FILES = (
    *(".gitignore", "run.json", "index.html", "junit.xml", "summary.md"),
    *("badges", "drafts", "recordings", "conform-checksums.txt", "set-aside"),
)
_ADAPTER_FILES = (
    *("port.toml", "port.toml.bak", "known.toml", "stand-ins.toml", "workflow.yml"),
    *("surfaces", "scenarios", "transcripts"),
)
# A file that marks its folder as one of ours, what it holds if so, and our files beside it.
_MARKERS = {
    "run.json": (r'\A\{\s*"format": \d+,\s*"harness": "', RUN_FILES),
    "port.toml": (r"(?m)^\s*(extends\s*=|\[surface|\[install\])", _ADAPTER_FILES),
}
# These have no marker: the recordings of a run that is not finished, and transcripts.
_OUTPUT = re.compile(
    r"(?:.*/)?recordings/[^/]+@[^/]*_tmux-[^/]*(?=/)"
    r"|(?:.*/)?reports/(?:transcripts|docs/mcp-protocol|docs/mcp-transcripts)(?=/)"
)


def our_paths(folder: Path, files: list[str]) -> list[str]:
    """The files and folders among them that hold a run, a transcript or an adapter."""
    ours = set()
    for name in files:
        parent, _, last = name.rpartition("/")
        if output := _OUTPUT.match(name):
            ours.add(output[0])
        elif last in _MARKERS and has_signature(folder / name, _MARKERS[last][0]):
            if parent:
                ours |= {f"{parent}/{each}" for each in _MARKERS[last][1]}
            elif last == "run.json":  # --out .
                ours |= set(RUN_FILES) - {".gitignore"}
    return sorted(ours)


def without(files: list[str], paths: list[str]) -> list[str]:
    folders = tuple(f"{path}/" for path in paths)
    return [name for name in files if name not in paths and not name.startswith(folders)]
