"""A watched model, whichever ORM it is of."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from otelhooks.boards.rows import Board
from otelhooks.patching.engine import Patch


class Model(ABC):
    """A model under one rule. Its constructor raises `Missing` if the rule doesn't fit."""

    watched: ClassVar[dict[object, list[Any]]] = {}
    """The watched models, by `known_as`: whatever the ORM's statements use to name the table."""

    known_as: object
    columns: dict[str, str]

    @abstractmethod
    def __init__(self, cls: Any, board: Board) -> None:
        self.board = board
        self.readable_in: set[object] = set()
        """The databases in which we have tried our query."""

    @staticmethod
    @abstractmethod
    def hear_statements() -> None:
        """Patch the ORM, once for all its models."""

    @abstractmethod
    def is_relation(self, name: str) -> bool: ...

    def watch(self, patch: Patch) -> None:
        self.hear_statements()
        self.watched.setdefault(self.known_as, []).append(self)
        patch._undo.append(lambda: self.watched[self.known_as].remove(self))
        patch._if_silent = "no commit changed a task through the ORM"
        for role, column in self.columns.items():
            is_key = role == "status" and self.is_relation(column)
            advice = "a foreign key: for words in place of keys, make status_field dotted"
            patch._findings[column] = f"the {role}", advice if is_key else ""
