"""Built and installed as users would, into a clean environment outside the checkout."""

import http.client
import os
import shutil
import signal
import sys
import tarfile
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from otelhooks import __version__
from tests.support.programs import ROOT

UV = [sys.executable, "-m", "uv"]
USERS_HOME = {"HOME": os.path.expanduser("~")}  # For their package index and cache.


@pytest.fixture
def source(programs):
    """A repository of the checkout's files as they are now, committed or not."""
    folder = programs.folder / "source"
    large = shutil.ignore_patterns(".git", ".venv*", ".*_cache", "__pycache__", "dist")
    shutil.copytree(ROOT, folder, ignore=large)
    git = ["git", "-C", folder, "-c", "user.name=otelhooks", "-c", "user.email="]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        programs.command(*git, *step)
    return folder


def build(programs, source):
    """The sdist, and the wheel that is built from it."""
    programs.command(*UV, "build", source, env=USERS_HOME)
    stem = f"{source}/dist/otelhooks-{__version__}"
    return f"{stem}.tar.gz", f"{stem}-py3-none-any.whl"


def get(url):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", address.path)
        return connection.getresponse().read().decode()


def test_the_sdist_holds_the_repository_and_the_wheel_only_the_package(programs, source):
    tracked = set(programs.command("git", "-C", source, "ls-files").stdout.splitlines())
    for litter in (".venvs/agents/lib/big.py", "otelhooks/__pycache__/auto.pyc"):
        programs.write("", f"source/{litter}")
    sdist, wheel = build(programs, source)

    with tarfile.open(sdist) as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} == tracked | {"PKG-INFO"}
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    about = {name for name in names if name.startswith(f"otelhooks-{__version__}.dist-info/")}
    assert names - about == {name for name in tracked if name.startswith("otelhooks/")}
    assert "otelhooks/py.typed" in names
    assert any(name.endswith("/LICENSE") for name in about)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_does_its_main_job(programs, receiver, source, way):
    package = build(programs, source)[1] if way == "wheel" else f"git+{source.as_uri()}"
    programs.command(*UV, "venv", "--python", sys.executable, "clean", env=USERS_HOME)
    programs.command(*UV, "pip", "install", "--python", "clean", package, env=USERS_HOME)
    shutil.rmtree(source)

    otelhooks = programs.folder / "clean" / "bin" / "otelhooks"
    assert programs.command(otelhooks, "--version").stdout == f"otelhooks {__version__}\n"
    script = shutil.copy(ROOT / "examples" / "slow_subscriber.py", programs.folder)
    programs.command(otelhooks, "run", "--out", "out", script, env=receiver.env)
    assert len(receiver.events("kanban_task_moved")) == 20
    assert "in owner_of" in programs.command(otelhooks, "report", "out").stdout

    with programs.start(otelhooks, "view", "out", "--no-open") as view:
        url = view.stdout.readline().strip()
        document, page = get(url), get(f"{url}page")
        view.send_signal(signal.SIGINT)
        assert view.wait() == 0
    assert "notify_owner" in page
    for name, tag in (("page.css", "style"), ("page.js", "script")):
        (file,) = (ROOT / "otelhooks").rglob(name)
        assert f"<{tag}>{file.read_text()}</{tag}>" in document
