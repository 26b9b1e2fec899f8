"""Docker for the tests. Their images share every layer but a few small ones."""

import pytest

from harness.sandbox.docker import BACKEND
from harness.sandbox.docker_engine import engine
from harness.support.progress import silent


@pytest.fixture(scope="session")
def docker():
    """The engine's low-level client."""
    if refusal := BACKEND.unavailable(silent):
        pytest.fail(f"{refusal.message} `.ci/docker start` starts an engine.")
    return engine()


@pytest.fixture
def no_engine(tmp_path):
    """An environment in which Docker cannot be reached."""
    return {"DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
