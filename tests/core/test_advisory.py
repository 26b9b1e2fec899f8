"""--advisory: a release that has no baseline is reported in full, and does not fail the run."""

import shutil
from xml.etree import ElementTree

import pytest

KEYS = ("--scenario", "effect/keys")
OTHER_RELEASE = """format = 2
[faults.another]
shows = [{ clause = "name.exact", kind = "altered" }]
reason = "It was so once."
versions = "==0.9"
"""


@pytest.fixture
def faulty(fixture_port):
    return fixture_port("pretends-to-type")


def test_failures_are_reported_and_the_draft_excuses_them(conform, faulty):
    done = conform("run", faulty, *KEYS, "--advisory")
    assert (done.status, done.clauses("fail")) == (0, {"keys.arrive"})
    assert "fixture@1: New faults" in done.stdout
    assert not (faulty / "known.toml").exists()
    assert ElementTree.parse(done.folder / "junit.xml").find(".//skipped") is not None
    shutil.copy(done.folder / "drafts/fixture.toml", faulty / "known.toml")
    again = conform("run", faulty, *KEYS, "--advisory")
    assert (again.status, again.clauses("fail", "known")) == (0, {"keys.arrive"})
    assert "triaged" not in again.stdout
    assert not (again.folder / "drafts/fixture.toml").exists()


def test_it_is_never_green_even_with_no_failure(conform, fixture_port):
    done = conform("run", fixture_port(), *KEYS, "--advisory")
    assert done.status == 0
    assert "Not yet triaged: fixture@1 (0 faults)." in done.stdout
    for name in ("summary.md", "index.html", "junit.xml", "badges/fixture.svg"):
        assert "not yet triaged" in (done.folder / name).read_text()
    assert 'class="green"' not in (done.folder / "badges/fixture.svg").read_text()
    assert '<h1 class="status-untriaged"' in (done.folder / "index.html").read_text()


@pytest.mark.parametrize(
    ("baseline", "status"),
    [("", 1), (OTHER_RELEASE, 0), (OTHER_RELEASE.replace("==0.9", ">=0.9"), 1)],
)
def test_a_release_with_a_baseline_still_fails(conform, faulty, baseline, status):
    (faulty / "known.toml").write_text(baseline)
    assert conform("run", faulty, *KEYS, "--advisory").status == status


def test_errors_still_count(conform, faulty):
    surface = faulty / "surfaces/1.toml"
    surface.write_text(surface.read_text().replace('"create_session"', '"renamed"'))
    done = conform(
        "run", faulty, *KEYS, "--scenario", "literal/name-semicolon", "--advisory", "--jobs=1"
    )
    assert (done.status, done.clauses("fail")) == (3, {"keys.arrive"})


def test_a_file_of_the_users_is_not_replaced_by_a_draft(conform, faulty, tmp_path):
    own = tmp_path / "out/drafts/fixture.toml"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    done = conform("run", faulty, *KEYS, "--advisory", "--out", "out")
    assert (done.status, own.read_text()) == (0, "mine")
    assert "out/drafts/fixture-2.toml" in done.stdout
