"""`otelhooks view`, in a process of its own."""

import signal
from contextlib import contextmanager

from tests.support.programs import OTELHOOKS


@contextmanager
def viewing(programs, folder, *flags):
    """Yields its address. It must stop at Ctrl-C, and have complained of nothing."""
    with programs.start(*OTELHOOKS, "view", folder, *(flags or ["--no-open"])) as view:
        yield view.stdout.readline().strip()
        view.send_signal(signal.SIGINT)
        assert (view.wait(), view.stderr.read()) == (0, "Ctrl-C stops it.\n")
