import json
import shutil
from pathlib import Path

import pytest

from harness.support.paths import PACKAGE

RELEASED = Path(__file__).parents[1] / "fixtures/released"


@pytest.fixture(scope="session", params=["56170a8", "e923783"])
def interface(request):
    return json.loads((RELEASED / request.param / "interface.json").read_text())


@pytest.fixture
def stored(tmp_path):
    """The files of release 56170a8, in the folder where `conform` runs."""
    shutil.copytree(RELEASED / "56170a8", tmp_path, dirs_exist_ok=True)
    shutil.copytree(PACKAGE / "reference/server", tmp_path / "adapter/server")
    return tmp_path


@pytest.fixture
def stored_e923783(tmp_path):
    shutil.copytree(RELEASED / "e923783", tmp_path, dirs_exist_ok=True)
    return tmp_path
