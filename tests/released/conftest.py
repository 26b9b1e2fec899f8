import json
import shutil
from pathlib import Path

import pytest

from harness.support.paths import PACKAGE

RELEASED = Path(__file__).parents[1] / "fixtures/released"


@pytest.fixture(scope="session")
def interface():
    return json.loads((RELEASED / "interface.json").read_text())


@pytest.fixture
def stored(tmp_path):
    """The released files, in the folder where `conform` runs."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    shutil.copytree(PACKAGE / "reference/server", tmp_path / "adapter/server")
    return tmp_path
