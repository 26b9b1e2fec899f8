"""Which files of a checkout can change the server that is built from it."""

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
_PROSE = re.compile(
    r"\.github/.*"
    r"|(.*/)?(README|CHANGES|CHANGELOG|LICEN[CS]E)([-.](md|rst|txt|adoc|MIT|APACHE))?"
    r"|(docs?/.*|[^/]*)\.(md|mdx|rst|adoc|png|jpe?g|gif|svg)"
)
# How programs take a file in: by a macro, a directive, a build setting or a path from their own.
_EMBEDDING = re.compile(
    rb"include_(?:str|bytes|dir)|go:embed|EmbeddedResource|force-include|@__DIR__|__dir__|__file__"
    rb"|__dirname|import\.meta|type: *.text|CARGO_MANIFEST_DIR|rerun-if-changed"
    rb"|importlib\.resources|importlib import resources"
)
_IN_DOCS = re.compile(rb"#!?\[doc *= *include_str!\([^)]*\)\]")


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


def files_that_matter(folder: Path, files: list[str]) -> list[str]:
    """All but the prose. Prose counts too wherever the code may take it in."""
    prose = {name for name in files if _PROSE.fullmatch(name)}
    embedders = []
    for name in files:
        is_code = name not in prose and not name.startswith(("docs/", "doc/", "tests/"))
        if is_code and prose and (folder / name).is_file():
            text = _IN_DOCS.sub(b"", (folder / name).read_bytes())
            if _EMBEDDING.search(text):
                embedders.append(text)
    code = b"\n".join(embedders).decode(errors="replace")
    return [name for name in files if name not in prose or _is_named_in(code, Path(name))]


def _is_named_in(code: str, file: Path) -> bool:
    """By its own name, by a pattern for its kind, or by a folder that holds it."""
    if file.name in code or (file.suffix and f"*{file.suffix}" in code):
        return True
    return any(re.search(rf"[\s\"'/:]{re.escape(part)}[\s\"'/]", code) for part in file.parts[:-1])
