"""The ORMs that we know, and how to tell others. This imports none that the program doesn't use."""

import inspect
import operator
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from otelhooks.boards.models.model import Model
from otelhooks.kit.announcements import Announcement
from otelhooks.patching.introspect import parameters

KNOWN = ("django", "sqlalchemy")

_WRITES_ITSELF = ("save", "delete", "destroySelf")
_FINDS_ROWS = ("get", "select", "objects", "find", "filter", "query")


def model_class_for(target: object) -> type[Model] | None:
    if not issubclass(type(target), type):
        return None
    django = sys.modules.get("django.db.models.base")
    if django and issubclass(type(target), django.ModelBase):
        from otelhooks.integrations.boards.django.model import DjangoModel

        return DjangoModel
    if "sqlalchemy.orm" in sys.modules and "_sa_class_manager" in vars(target):
        from otelhooks.integrations.boards.sqlalchemy.model import SQLAlchemyModel

        return SQLAlchemyModel
    return None


def after_django_commit(connection: object, announce: Callable[[], object]) -> None:
    """Call `announce` once what a Django connection has written so far is committed.

    It runs in the current context. Unlike an `on_commit` callback, the program can't see it.
    """
    from otelhooks.integrations.boards.django.connection import at_commit

    at_commit(connection, Announcement(operator.call, [announce]))


def unknown_orm_of(target: Any) -> str | None:
    """The library's name, if `target` is a model of an ORM that we don't know.

    A model is made by a metaclass. Its class finds rows, and each instance writes itself without
    being told which task is meant.
    """
    if not issubclass(type(target), type) or library_of(type(target)) in sys.stdlib_module_names:
        return None
    if model_class_for(target) or not any(_is_for_the_class(target, n) for n in _FINDS_ROWS):
        return None
    for base in reversed(target.__mro__[1:]):
        if any(_needs_only_self(vars(base).get(name)) for name in _WRITES_ITSELF):
            return library_of(base)
    return None


def library_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def _is_for_the_class(target: object, name: str) -> bool:
    member = inspect.getattr_static(target, name, None)
    is_for_instances = member is None or type(member) in (FunctionType, property)
    return not is_for_instances or name in dir(type(target))


def _needs_only_self(method: object) -> bool:
    if type(method) is not FunctionType:
        return False
    return all(p.default is not p.empty for p in [*parameters(method).values()][1:])
