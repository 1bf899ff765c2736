"""The ways to the ORMs, which import none that the program doesn't use."""

import operator
import sys
from collections.abc import Callable

from otelhooks.patching.in_order import Announcement
from otelhooks.patching.kanban.models.model import Model


def model_class_for(target: object) -> type[Model] | None:
    if not issubclass(type(target), type):
        return None
    django = sys.modules.get("django.db.models.base")
    if django and issubclass(type(target), django.ModelBase):
        from otelhooks.patching.kanban.models.django.model import DjangoModel

        return DjangoModel
    if "sqlalchemy.orm" in sys.modules and "_sa_class_manager" in vars(target):
        from otelhooks.patching.kanban.models.sqlalchemy.model import SQLAlchemyModel

        return SQLAlchemyModel
    return None


def after_django_commit(connection: object, announce: Callable[[], object]) -> None:
    """Call `announce` once what a Django connection has written so far is committed.

    It runs in the current context. Unlike an `on_commit` callback, the program can't see it.
    """
    from otelhooks.patching.kanban.models.django.commits import at_commit

    at_commit(connection, Announcement(operator.call, [announce]))
