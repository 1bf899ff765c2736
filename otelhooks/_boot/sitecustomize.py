# `otelhooks run` puts this folder on PYTHONPATH, so every Python below it starts here, even ones
# that are old or lack otelhooks. Hence the plain syntax.
import os
import stat
import sys


def _boot():  # type: () -> None
    hook = __import__("otelhooks_start") if sys.version_info >= (3, 11) else None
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
        if hook is None:
            _complain("is older than 3.11", "run the program with Python 3.11 or later")
        elif _is_top() and not hook.can_import_otelhooks():
            command = sys.executable + " -m pip install PATH_OR_GIT_URL"
            _complain("lacks otelhooks", "install otelhooks there: " + command)
        else:
            hook.install(_say)


def _is_top():  # type: () -> bool
    """Whether no Python above this one is instrumented. The variable ends in the top one's id."""
    suffix = "-" + str(os.getpid())
    return os.environ.get("_OTELHOOKS_TALLIES", suffix).endswith(suffix)


def _complain(fault, advice):  # type: (str, str) -> None
    """Warn that this Python isn't instrumented, but only in the top process, not in children."""
    if _is_top() and "_OTELHOOKS_COMPLAINED" not in os.environ:
        os.environ["_OTELHOOKS_COMPLAINED"] = "1"
        words = ["otelhooks:", sys.executable, fault + ", so it is not instrumented;", advice]
        _say(" ".join(words))
    if _is_top() and os.environ.get("OTELHOOKS_HOOKS"):
        _say("otelhooks: the hooks can't be loaded, so the program is not run")
        os._exit(1)


def _say(line):  # type: (str) -> None
    """Write to stderr, if it takes the line. `core/stderr.py`, which may be missing, says why."""
    import select

    try:
        descriptor = sys.stderr.fileno()
        if os.name == "posix":  # A pipe that nobody can read counts as readable.
            is_broken, has_room, _ = select.select([descriptor], [descriptor], [], 0)
            if not has_room or (is_broken and stat.S_ISFIFO(os.fstat(descriptor).st_mode)):
                return
        os.write(descriptor, (line + "\n").encode("utf-8", "backslashreplace"))
    except (AttributeError, OSError, ValueError):
        pass


_boot()
