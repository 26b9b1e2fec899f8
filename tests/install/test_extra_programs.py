"""zsh and the other versions of tmux are fetched only when needed, and a run can do without."""

import pytest

from harness.adapters.ports import find_port
from harness.contract.scenarios import select_scenarios
from harness.install import conda
from harness.model.ports import Target
from harness.runs.live import run
from harness.scheduling.request import Request
from harness.support.progress import silent

OLD_TMUX = "versions/old-3-1"
PLAIN = "effect/keys"


def request_for(*scenarios, **options):
    return Request([Target(find_port("reference"))], select_scenarios(scenarios), **options)


def test_a_run_asks_only_for_what_its_scenarios_need():
    assert request_for(PLAIN).programs == []
    assert request_for(PLAIN, OLD_TMUX).programs == ["tmux-3.1"]
    assert request_for("versions/mixed-old-*").programs == ["tmux-3.4", "tmux-3.6a"]
    assert request_for(PLAIN, after=select_scenarios(["world/zsh.run"])).programs == ["zsh"]


@pytest.fixture
def mirror_without_tmux_3_1(registry, tmp_path, monkeypatch):
    """The lock of tmux 3.1 names a file that the mirror lacks. All else is installed already."""
    run(request_for(PLAIN, jobs=1, out=tmp_path / "warm"), silent)
    lock = tmp_path / "tmux-3.1.toml"
    lock.write_text(f'[{conda.subdir()}]\n"{conda.subdir()}/tmux-3.1-0.tar.bz2" = "{"0" * 64}"\n')
    real_lock_path = conda.lock_path
    monkeypatch.setattr(
        conda, "lock_path", lambda name: lock if name == "tmux-3.1" else real_lock_path(name)
    )
    monkeypatch.setenv("CONFORM_CONDA_CHANNEL", registry.address)
    yield
    conda.entry("tmux-3.1").remove_unless_used()


def test_without_a_program_only_its_scenarios_are_unsupported(mirror_without_tmux_3_1, tmp_path):
    done = run(request_for(PLAIN, OLD_TMUX, jobs=1, out=tmp_path / "run"), silent)
    outcomes = {cell.scenario: cell.outcome for cell in done.cells}
    assert outcomes == {PLAIN: "pass", OLD_TMUX: "unsupported"}
    (result,) = [each for each in done.results if each.scenario == OLD_TMUX]
    assert result.reason.startswith("it needs tmux-3.1, which could not be installed here")
    (subject,) = done.subjects
    assert subject.missing_programs == ["tmux-3.1"]
    assert any("`conform install` tries again" in note for note in subject.notes)
