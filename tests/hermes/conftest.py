from collections.abc import Iterator
from pathlib import Path

import pytest
from support.environment import HermesEnvironment
from support.model import ScriptedModel


@pytest.fixture
def environment(tmp_path: Path) -> Iterator[HermesEnvironment]:
    model = ScriptedModel()
    environment = HermesEnvironment(tmp_path, model)
    yield environment
    environment.close()
    model.close()
