"""Installed as users would, into a clean environment outside the checkout."""

import os
import shutil
import sys

import pytest

from tests.support.programs import ROOT

UV = [sys.executable, "-m", "uv"]
USERS_HOME = {"HOME": os.path.expanduser("~")}  # For their package index and cache.


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_does_its_main_job(programs, receiver, way):
    source = programs.folder / "source"
    shutil.copytree(ROOT / "otelhooks", source / "otelhooks")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if way == "wheel":
        programs.command(*UV, "build", "--wheel", source, env=USERS_HOME)
        (package,) = source.glob("dist/*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=otelhooks", "-c", "user.email="]
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            programs.command(*git, *step)
        package = f"git+{source.as_uri()}"
    programs.command(*UV, "venv", "--python", sys.executable, "clean", env=USERS_HOME)
    programs.command(*UV, "pip", "install", "--python", "clean", package, env=USERS_HOME)
    shutil.rmtree(source)

    otelhooks = programs.folder / "clean" / "bin" / "otelhooks"
    script = shutil.copy(ROOT / "examples" / "slow_subscriber.py", programs.folder)
    programs.command(otelhooks, "run", "--out", "out", script, env=receiver.env)
    assert len(receiver.events("kanban_task_moved")) == 20
    assert (
        "in owner_of" in programs.command(otelhooks, "report", "out", "--html", "out.html").stdout
    )
    assert list(programs.folder.glob("clean/lib/*/site-packages/otelhooks/py.typed"))
