"""Adding the script's folder to `sys.path`, as `otelhooks run` may start us before Python has."""

import os
import sys

from otelhooks.core.blocks import Steps, block


def script_folder() -> str:
    return os.path.abspath(os.path.dirname("".join(sys.argv[:1])))


@block
def on_the_path(*folders: str) -> Steps[None]:
    sys.path += folders
    yield
    for folder in filter(sys.path.__contains__, folders):
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
