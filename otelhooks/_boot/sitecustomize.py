# `otelhooks run` puts this folder on PYTHONPATH, so every Python below it starts here, even ones
# that are old or lack otelhooks. Hence the plain syntax.
import os
import sys


def _boot():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]

    # The program's own sitecustomize goes first: it may be what makes packages importable.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        if sys.version_info >= (3, 11):
            try:
                __import__("otelhooks.auto")
            except ImportError:
                pass


_boot()
