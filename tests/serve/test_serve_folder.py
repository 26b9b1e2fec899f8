"""Which folder `conform serve` may use, and what it removes there."""

import os
import pwd

import pytest

from harness.runs.folder import write_file
from harness.serve.abandoned import remove_if_abandoned
from harness.serve.folder import Folder, require_project_folder
from harness.support.errors import UsageError


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "people/me"
    (home / "project").mkdir(parents=True)
    (tmp_path / "link").symlink_to(home)
    return home


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "holds the home folder"),
        (("--folder", "people/me"), "is a home folder"),
        (("--folder", "~"), "is a home folder"),
        (("--folder", "link"), "is a home folder"),
        (("--folder", "link/project/../.."), "holds the home folder"),
        (("--folder", "/"), "is the root folder"),
        (("--folder", "nowhere"), "no such file or folder"),
        (("--folder", __file__), "not a folder"),
    ],
)
def test_an_unfit_folder_is_refused(conform, home, tmp_path, words, said):
    done = conform("serve", *words, env={"HOME": str(tmp_path / "link")})
    assert (done.status, said in done.stderr, done.stdout) == (2, True, ""), done.stderr


@pytest.mark.parametrize(("uid", "is_a_person"), [(0, True), (1234, True), (33, False)])
def test_the_homes_of_other_people_count(home, monkeypatch, uid, is_a_person):
    account = pwd.struct_passwd(("other", "x", uid, uid, "", str(home), "/bin/sh"))
    monkeypatch.setattr(pwd, "getpwall", lambda: [account])
    refused = False
    try:
        require_project_folder(home)
    except UsageError:
        refused = True
    assert refused == is_a_person


def test_the_accounts_own_home_counts_whatever_the_variable_says(home, monkeypatch):
    account = pwd.struct_passwd(("me", "x", os.getuid(), 0, "", str(home), "/bin/sh"))
    monkeypatch.setattr(pwd, "getpwuid", lambda _: account)
    monkeypatch.setenv("HOME", "/nonexistent")
    with pytest.raises(UsageError, match="is a home folder"):
        require_project_folder(home)


def test_the_option_takes_the_place_of_the_current_folder(raw, home):
    (home / "secret.toml").write_text("canary")
    (home / "project/own").mkdir()
    (home / "project/own/a.toml").write_text('title = "Mine"\n[[steps]]\nop = "list_panes"\n')
    client = raw(home, "--folder", "project", env={"HOME": str(home)})
    assert "Mine" in client.call("list_scenarios", pattern="own")["content"][0]["text"]
    refused = client.call("list_scenarios", pattern="../secret.toml")
    assert (refused["isError"], "is outside" in refused["content"][0]["text"]) == (True, True)


@pytest.mark.parametrize("pattern", ["../a.TOML", "../a.Toml:case", "linked"])
def test_a_scenario_outside_is_refused_in_any_letter_case(home, pattern):
    (home / "project/linked").mkdir()
    (home / "project/linked/b.TOML").symlink_to(home / "a.TOML")
    (home / "a.TOML").touch()
    with pytest.raises(UsageError, match="is outside"):
        Folder(home / "project").scenario(pattern)


def test_an_abandoned_run_loses_only_what_we_wrote(tmp_path):
    for name in ("recordings/a/ours.json.gz", "recordings/b/edited.json.gz"):
        write_file(tmp_path, name, "written")
    (tmp_path / "recordings/b/edited.json.gz").write_text("edited")
    (tmp_path / "notes.md").write_text("mine")
    remove_if_abandoned(tmp_path)
    left = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert left == {"edited.json.gz", "notes.md", "conform-checksums.txt"}
