"""Rebuilding a board from its events."""


def replay(events):
    """`events` are (name, data) pairs. A move that is doubled, invented or missed fails here."""
    board = {}
    for name, data in events:
        task = data["task_id"]
        if name == "kanban_task_created":
            assert task not in board
            board[task] = data["status"]
        elif name == "kanban_task_deleted":
            assert board.pop(task) == data["from_status"]
        elif name == "kanban_task_moved":
            assert board[task] == data["from_status"] != data["to_status"]
            board[task] = data["to_status"]
    return board


def story(payloads):
    """Board events in short: "created todo", "moved todo>done", "claimed"."""
    lines = []
    for event in payloads:
        kind = event.event_name.removeprefix("kanban_task_")
        detail = {"created": f" {event.status}", "moved": f" {event.from_status}>{event.to_status}"}
        lines.append(kind + detail.get(kind, ""))
    return lines


def pairs(payloads):
    return [(event.event_name, event.to_dict()) for event in payloads]


DJANGO = """
from contextlib import suppress
from django.db import DatabaseError, IntegrityError, connection, models, transaction
from django_board import Board, Task, create
import otelhooks, truth
from watched_django import dropped, heard, model, raw, said
"""
"""How a program with a watched Django model begins."""
