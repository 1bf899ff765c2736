"""Waiting for the commit of a library that writes through Django."""

import operator
from collections.abc import Callable

from otelhooks.boards.orms import orms
from otelhooks.kit.announcements import Announcement


def after_django_commit(connection: object, announce: Callable[[], object]) -> None:
    """Call `announce` once what a Django connection has written so far is committed.

    It runs in the current context. Unlike an `on_commit` callback, the program can't see it.
    """
    orms("django.commits").at_commit(connection, Announcement(operator.call, [announce]))
