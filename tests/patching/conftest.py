import pytest

from otelhooks.patching import engine


@pytest.fixture(autouse=True)
def undo_patches():
    before = list(engine.patches)
    yield
    for patch in list(engine.patches):
        if patch not in before and patch._label in ("kanban", "jobs"):
            patch.undo()
