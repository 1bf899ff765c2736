"""Under `otelhooks run`, we may start before Python puts the script's folder on the path."""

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
