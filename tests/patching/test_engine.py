import copy
import functools
import inspect
import pickle
import textwrap
from types import ModuleType

import pytest

from otelhooks import patch_kanban
from otelhooks.patching.proxies import member

STORE = """
class Store:
    def __init__(self):
        self.status = "todo"
    def get_task(self, task_id):
        return {"id": task_id, "status": self.status}
    def move_task(self, task_id, status="done"):
        "Move it."
        self.status = status
"""
exec(STORE)
Store = globals()["Store"]


def test_a_patched_class_is_the_class_it_was_and_undo_restores_it(heard):
    members, signature = dict(vars(Store)), inspect.signature(Store.move_task)
    patch = patch_kanban(Store)
    assert inspect.signature(Store.move_task) == signature
    assert Store.move_task.__doc__ == "Move it."
    assert vars(pickle.loads(pickle.dumps(Store()))) == {"status": "todo"}
    patch.undo()
    Store().move_task(1)
    members["__slotnames__"] = []  # Left by pickle.
    assert dict(vars(Store)) == members
    assert heard == []
    assert patch.status == "undone"


def test_a_patched_method_can_still_be_pickled():
    patch_kanban(Store)
    bound = pickle.loads(pickle.dumps(Store().move_task))
    bound(1)
    assert bound.__self__.status == "done"
    assert pickle.loads(pickle.dumps(Store.move_task)) == Store.move_task


def test_a_modules_wrapped_function_can_be_copied_as_a_method():
    module = ModuleType("counts")
    module.count = lambda self: 1
    wrapped = member(module, "count", lambda f, _, args, kwargs: f(*args, **kwargs), lambda: True)
    counter = type("Counter", (), {"count": wrapped})()
    assert copy.deepcopy(counter.count)() == 1


def test_undo_leaves_someone_elses_wrapper(heard, monkeypatch):
    calls = []

    class Own(Store):
        def move_task(self, task_id):
            self.status = "done"

    patch = patch_kanban(Own)
    ours = Own.move_task
    Own.move_task = functools.wraps(ours)(lambda *args: calls.append(ours(*args)))
    patch.undo()
    Own().move_task(1)
    assert calls == [None]
    assert heard == []


def test_patching_twice_or_a_class_and_its_subclass_announces_once(heard):
    class Sub(Store):
        pass

    for target in (Store, Store, f"{__name__}:Store", Sub):
        patch_kanban(target)
    Sub().move_task(1, "doing")
    assert len(heard) == 1


def test_patching_a_subclass_leaves_its_base_alone(heard):
    class Sub(Store):
        pass

    patch_kanban(Sub)
    Store().move_task(1)
    assert heard == []


@pytest.mark.parametrize("target", ["shop.board:Store", "shop.board.Store"])
def test_a_target_is_patched_when_it_is_imported(programs, target):
    programs.write(STORE, "shop/board.py")
    result = programs.python(f"""
        import otelhooks
        otelhooks.add_hook("kanban_task_moved", lambda event: print(event.to_status))
        patch = otelhooks.patch_kanban({target!r})
        print(patch.status)
        from shop.board import Store
        print(patch.status)
        Store().move_task(1)
    """)
    assert result.stdout.split() == ["pending", "applied", "done"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("target", "program"),
    [("app:Store", ["app.py"]), ("__main__:Store", ["app.py"]), ("app:Store", ["-m", "app"])],
)
def test_a_class_in_the_script_itself_is_patched(programs, target, program):
    programs.write(STORE + "import sys; Store().move_task(1, 'doing'); print(sys.gettrace())")
    result = programs.otelhooks("run", "--kanban", target, *program)
    assert "1  kanban_task_moved" in result.stderr
    assert result.stdout == "None\n"


def test_a_module_may_patch_a_class_that_it_has_yet_to_define(programs):
    head = """
        import otelhooks
        otelhooks.add_hook("kanban_task_moved", lambda event: print("moved"))
        otelhooks.patch_kanban("board:Store")
    """
    programs.write(textwrap.dedent(head) + STORE, "board.py")
    assert programs.python("import board; board.Store().move_task(1)").stdout == "moved\n"


@pytest.mark.parametrize(
    ("target", "rule", "reason"),
    [
        ("json:Store", {}, "has no attribute 'Store'"),
        ("json:JSONDecoder", {}, "no get_task or list_tasks"),
        (Store, {"move": "mvoe"}, "no 'mvoe', which the rule names under move"),
    ],
)
def test_a_patch_that_cannot_apply_says_why(target, rule, reason, warnings_logged):
    patch = patch_kanban(target, **rule)
    assert patch.status == "missing"
    assert reason in patch.reason
    assert reason in warnings_logged()[0]


def test_the_summary_names_a_rule_that_never_applied(programs):
    result = programs.run("pass", "--kanban", "shop.board:Store")
    assert "shop.board:Store never applied: shop.board has not been imported" in result.stderr


def test_a_library_can_still_tell_an_inherited_method_from_an_override():
    class Child(Store):
        pass

    patch = patch_kanban(Store)
    assert Child.move_task is Store.move_task
    patch.undo()
