"""What is copied from a checkout, and that a build is always of the code as it is now."""

import io
import stat
import tarfile

import pytest

from harness.install.checkout import read_source, unpack
from harness.support.errors import InstallError, UsageError


@pytest.fixture
def checkout(bench):
    return bench.checkout("packages/python")


@pytest.mark.usefixtures("bwrap", "locked_python", "index")
@pytest.mark.parametrize("name", ["instructions.md", "docs/picture.svg", ".github/x", "LICENSE"])
def test_an_edit_to_any_file_is_built(bench, checkout, name):
    backend = checkout / "backend.py"
    embedding = f'"def main(): print(%r)" % Path({name!r}).read_text()'
    backend.write_text(backend.read_text().replace('Path("greeter.py").read_text()', embedding))
    for text in ("first", "second", "first"):
        bench.write(f"my checkout/{name}", text)
        assert bench.output(bench.install(bench.port("python"), source=checkout)) == text


def test_a_mode_and_a_links_target_count_too(checkout):
    (checkout / "link").symlink_to("greeter.py")
    fingerprints = {read_source(checkout).fingerprint}
    (checkout / "greeter.py").chmod(0o600)
    fingerprints.add(read_source(checkout).fingerprint)
    (checkout / "link").unlink()
    (checkout / "link").symlink_to("backend.py")
    fingerprints.add(read_source(checkout).fingerprint)
    assert len(fingerprints) == 3


def test_an_edit_during_the_copy_is_not_cached_as_the_code_before_it(checkout, tmp_path):
    source = read_source(checkout)
    (checkout / "greeter.py").write_text("edited")
    with pytest.raises(InstallError, match="changed while it was being copied"):
        source.copy_to(tmp_path / "copy")


def test_a_copy_keeps_modes(bench, checkout, tmp_path):
    modes = {"private/key": 0o600, "script": 0o750, "frozen": 0o444}
    for name, mode in modes.items():
        bench.write(f"my checkout/{name}", "text").chmod(mode)
    (checkout / "private").chmod(0o700)
    copy = read_source(checkout).copy_to(tmp_path / "copy")
    modes["private"] = 0o700
    assert {name: stat.S_IMODE((copy / name).stat().st_mode) for name in modes} == modes


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_without_git_the_same_files_are_ignored(bench, checkout, start, line_end):
    rules = [b".env", b"# caf\xe9", b"*.log", b"!keep.log", b"/top", b"out/", b"!", b"a/**/z"]
    (checkout / ".gitignore").write_bytes(start + line_end.join(rules))
    bench.write("my checkout/sub/.gitignore", "!sub.log\nlocal\n")
    names = [".env", "x.log", "keep.log", "top", "sub/top", "out/keep.log", "sub/out", "a/b/z"]
    for name in [*names, "sub/sub.log", "sub/other.log", "sub/local", "local"]:
        bench.write(f"my checkout/{name}", "text")
    without_git = read_source(checkout).files
    bench.git(checkout, "init", "-q")
    assert without_git == read_source(checkout).files
    assert ".env" not in without_git and "sub/sub.log" in without_git


@pytest.mark.parametrize("with_git", [False, True])
@pytest.mark.parametrize("target", ["home/key", "home"])
def test_no_link_out_of_the_checkout_is_followed(bench, checkout, tmp_path, target, with_git):
    bench.write("home/key", "secret")
    (checkout / "out").symlink_to(bench.folder / target)
    (checkout / "inside").symlink_to(checkout / "greeter.py")
    if with_git:
        bench.commit(checkout)
    with pytest.raises(UsageError, match=r"(?s)my checkout/out is a link out.*\.gitignore.*--with"):
        read_source(checkout)
    (checkout / ".gitignore").write_text("out\n")
    copy = read_source(checkout).copy_to(tmp_path / "copy")
    assert not (copy / "out").is_symlink() and not (copy / "out").exists()
    assert (copy / "inside").resolve() == copy / "greeter.py"


@pytest.mark.parametrize(("name", "link"), [("../out", ""), ("/out", ""), ("link", "../..")])
def test_an_archive_cannot_reach_out_of_its_folder(tmp_path, name, link):
    member, packed = tarfile.TarInfo(name), io.BytesIO()
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member)
    packed.seek(0)
    with (
        tarfile.open(fileobj=packed) as archive,
        pytest.raises(tarfile.TarError, match="leads out"),
    ):
        unpack(archive, tmp_path / "folder")
    assert list(tmp_path.iterdir()) == []
