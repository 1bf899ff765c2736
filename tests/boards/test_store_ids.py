"""A store's getter is called only with what is known to be an id."""

import pytest

from otelhooks import patch_kanban
from tests.support.boards import story

UNREADABLE = ("delivery", "unreadable")


class Unlisted:
    def __init__(self):
        self.tasks, self.asked = {7: "todo"}, set()

    def get_task(self, task_id):
        self.asked.add(task_id)
        return self.tasks.get(task_id)

    def update(self, status):
        self.tasks = dict.fromkeys(self.tasks, status)

    def move(self, key, status):
        self.tasks[key] = status
        self.save()

    def complete(self, which):
        self.tasks[which] = "done"

    def add_todo(self, todo, answer=None):
        self.tasks[max(self.tasks) + 1] = "todo"
        return answer

    def insert(self, task_id):
        self.tasks[task_id] = "todo"
        return 1

    def clear(self):
        self.tasks.clear()

    def save(self): ...


class Listed(Unlisted):
    def list_tasks(self):
        return self.tasks


def test_a_call_that_names_no_task_is_read_from_the_list(heard):
    patch_kanban(Listed)
    board = Listed()
    board.update(status="doing")
    assert story(heard) == ["moved todo>doing"]
    assert board.asked == set()


@pytest.mark.parametrize("call", [("update", "done"), ("add_todo", "Buy milk"), ("clear",)])
def test_with_no_list_it_is_counted_as_dropped(telemetry, heard, warnings_logged, call):
    patch_kanban(Unlisted)
    getattr(board := Unlisted(), call[0])(*call[1:])
    assert heard == []
    assert board.asked == set()
    assert telemetry.dropped() == {UNREADABLE: 1}
    assert "set id_arg or list" in warnings_logged()[0]


def test_an_argument_is_an_id_by_its_name_or_by_the_rule(telemetry, heard):
    patch_kanban(Unlisted, id_arg="which")
    board = Unlisted()
    board.move(7, "doing")
    board.complete(7)
    board.save()
    assert story(heard) == ["moved todo>doing", "moved doing>done", "done"]
    assert not telemetry.dropped()


@pytest.mark.parametrize("answer", ["Added", 1])
def test_a_create_may_return_a_message_or_a_count(heard, answer):
    patch_kanban(Listed)
    board = Listed()
    board.tasks[1] = "todo"
    for _ in range(3):
        board.add_todo("Buy milk", answer)
    assert [event.task_id for event in heard] == [8, 9, 10]
    assert board.asked - {8, 9} == set()


def test_a_count_of_rows_does_not_create_task_one(heard):
    patch_kanban(Unlisted)
    board = Unlisted()
    board.tasks[1] = "todo"
    board.insert(8)
    assert [event.task_id for event in heard] == [8]
    assert board.asked == {8}


def test_a_store_may_number_a_task_that_has_a_uuid(heard):
    class Numbering(Unlisted):
        def create_task(self, task):
            self.tasks[number := len(self.tasks) - 1] = task["status"]
            return number

    patch_kanban(Numbering)
    board = Numbering()
    for name in "ab":
        board.create_task({"uuid": name, "status": "todo"})
    assert [event.task_id for event in heard] == [0, 1]


def test_a_count_of_rows_is_not_looked_up_among_ids_that_are_text(heard):
    patch_kanban(Unlisted)
    (board := Unlisted()).insert("a")
    assert [event.task_id for event in heard] == ["a"]
    assert board.asked == {"a"}
