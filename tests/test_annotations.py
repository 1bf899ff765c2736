"""Users' annotations may name what is imported only for a type checker. We never evaluate them."""

import sys
import textwrap

import pytest

# From 3.14, annotations are evaluated when they are first read, so programs drop this line.
FUTURE = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"

PROGRAMS = {
    "tool": """
        oh.add_hook("before_tool", lambda call: print(call.tool_input["order"]))

        @oh.tool
        def ship(order: Order) -> Receipt: ...

        ship("heard")
    """,
    "guard": """
        @oh.add_hook("before_tool")
        def guard(call: Call) -> Answer:
            print("heard")

        with oh.operation("tool", name="ship"):
            pass
    """,
    "callback": """
        def show(word: Word) -> Nothing:
            print(word)

        oh.register_display_callback("app.said", show)
        oh.fire_hook("app.said", {"word": "heard"})
    """,
    "store": """
        class Board:
            tasks: dict[Id, Status]

            def __init__(self):
                setattr(self, "tasks", {"a": "todo"})

            def get_task(self, task_id: Id) -> Status:
                return vars(self)["tasks"].get(task_id)

            def move_task(self, task_id: Id, status: Status) -> None:
                vars(self)["tasks"][task_id] = status

        oh.patch_kanban(Board, list="tasks")
        oh.add_hook("kanban_task_moved", lambda event: print(event.to_status))
        Board().move_task("a", "heard")
    """,
    "jobs": """
        class Pool:
            def submit(self, function: Job) -> Future:
                function()

        def heard() -> Result: ...

        oh.patch_jobs(Pool)
        oh.add_hook("job_completed", lambda job: print(job.job_name))
        Pool().submit(heard)
    """,
    "bus": """
        class Bus:
            def __init__(self, *subscribers: Subscriber):
                self.subscribers = subscribers

            def publish(self, topic: Topic) -> Nothing:
                for subscriber in self.subscribers:
                    subscriber(topic)

        def show(topic: Topic):
            print(topic)

        assert oh.patch_bus(Bus).status == "applied"
        Bus(show).publish("heard")
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_annotation_may_name_what_is_not_defined(programs, name):
    source = f"{FUTURE}import otelhooks as oh\n{textwrap.dedent(PROGRAMS[name])}"
    assert programs.run(source, "--out", "out").stdout == "heard\n"
