"""The ORMs that we know. This imports none that the program doesn't use."""

import sys

from otelhooks.boards.models.model import Model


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
