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
# Text that tells our run.json and port.toml from a stranger's file of the same name.
_RUN_SIGNATURE = r'\A\{\s*"format": \d+,\s*"harness": "'
_ADAPTER_SIGNATURE = r"(?m)^\s*(extends\s*=|\[surface|\[install\])"
# These are known by their path alone: the recordings of an unfinished run, and transcripts.
_OUTPUT = re.compile(
    r"(?:.*/)?recordings/[^/]+@[^/]*_tmux-[^/]*(?=/)"
    r"|(?:.*/)?reports/(?:transcripts|docs/mcp-protocol|docs/mcp-transcripts)(?=/)"
)


def our_paths(folder: Path, files: list[str]) -> list[str]:
    """The paths in the checkout `folder` that hold a run, a transcript or an adapter."""
    ours = set()
    for path in files:
        parent, _, name = path.rpartition("/")
        if output := _OUTPUT.match(path):
            ours.add(output[0])
        elif name == "run.json" and has_signature(folder / path, _RUN_SIGNATURE):
            if parent:
                ours.update(f"{parent}/{each}" for each in RUN_FILES)
            else:  # the run was written with `--out .`, where .gitignore is the checkout's own
                ours.update(set(RUN_FILES) - {".gitignore"})
        # At the top of a checkout, folders such as scenarios/ may be the port's own source.
        elif name == "port.toml" and parent and has_signature(folder / path, _ADAPTER_SIGNATURE):
            ours.update(f"{parent}/{each}" for each in _ADAPTER_FILES)
    return sorted(ours)


def without(files: list[str], paths: list[str]) -> list[str]:
    """The files that are not among `paths`, nor inside one of them."""
    folders = tuple(f"{path}/" for path in paths)
    return [name for name in files if name not in paths and not name.startswith(folders)]
