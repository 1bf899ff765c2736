"""Under `otelhooks run`, a process has one import hook until it needs more."""

import sys

import pytest

BOARD = """
    class Board:
        status = "todo"
        def get_task(self, task_id):
            return self.status
        def move_task(self, task_id):
            self.status = "done"
"""


def test_a_process_that_needs_nothing_loads_nothing(programs, receiver):
    source = "import sys; print(*sys.modules)"
    plain = programs.python(source).stdout.split()
    done = programs.run(source, "--out", "out", "--kanban", "shop:Board", env=receiver.env)
    assert set(done.stdout.split()) - {*plain, "atexit"} == {"otelhooks_start", "sitecustomize"}


def test_the_sdk_and_the_endpoint_wait_for_the_first_event(programs, receiver):
    source = f"""
        import os, otelhooks, sys
        from opentelemetry import metrics, trace
        tracer, orders = trace.get_tracer("app"), metrics.get_meter("app").create_counter("orders")
        otelhooks.add_hook("a.b", id)
        print([name for name in sys.modules if name.startswith(("opentelemetry.sdk", "google.p"))])
        os.environ.update({receiver.env}, PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python")
        orders.add(2)
        otelhooks.fire_hook("a.b")
        from google.protobuf.internal import api_implementation
        print(api_implementation.Type())
    """
    done = programs.run(source)
    assert done.stdout == "[]\npython\n"
    assert done.stderr == ""
    assert len(receiver.events()) == 1
    assert receiver.count("orders") == 2


@pytest.mark.parametrize(
    ("use", "count"),
    [
        ("trace.get_tracer('app').start_span('request').end()", lambda r: len(r.spans("request"))),
        (
            "metrics.get_meter('app').create_observable_counter("
            "'seen', [lambda _: [metrics.Observation(1)]])",
            lambda r: r.count("seen"),
        ),
    ],
)
def test_a_program_that_uses_only_opentelemetry_is_exported(programs, receiver, use, count):
    programs.run(f"from opentelemetry import metrics, trace; {use}", env=receiver.env)
    assert count(receiver) == 1


def test_a_rule_applies_before_its_package_uses_the_class(programs):
    programs.write(BOARD, "shop/store.py")
    programs.write("from shop.store import Board; Board().move_task(1)", "shop/__init__.py")
    source = """
        import importlib.util, sys
        spec = importlib.util.find_spec("shop")
        print(spec.loader.is_package("shop"), "otelhooks" in sys.modules)
        import shop
        print(type(shop.__loader__).__name__, type(shop.__spec__.loader).__name__)
    """
    done = programs.run(source, "--kanban", "shop.store:Board")
    assert done.stdout == programs.python(source).stdout
    assert "1  kanban_task_moved" in done.stderr


@pytest.mark.parametrize(
    "options", ["cwd='service'", "env={**os.environ, 'OTELHOOKS_KANBAN': 'shop:Board'}"]
)
def test_a_child_with_settings_of_its_own_obeys_them(programs, options):
    programs.write("kanban = ['shop:Board']", "service/otelhooks.toml")
    programs.write(BOARD, "service/shop.py")
    child = programs.folder / programs.write(
        "import shop; shop.Board().move_task(1)", "service/go.py"
    )
    source = f"import os, subprocess, sys; subprocess.run([sys.executable, '{child}'], {options})"
    assert "1  kanban_task_moved" in programs.run(source).stderr


@pytest.mark.parametrize("flags", [[], ["--kanban", "pytest:Board"]], ids=["late", "at once"])
def test_pytest_runs_with_warnings_as_errors(programs, flags):
    programs.write("[pytest]\nfilterwarnings = error", "pytest.ini")
    programs.write("import otelhooks\ndef test_it(): otelhooks.fire_hook('a.b')", "test_it.py")
    done = programs.otelhooks("run", *flags, "-m", "pytest", "-q")
    assert "1 passed" in done.stdout and "1  a.b" in done.stderr


def test_a_misspelt_class_in_the_script_leaves_no_tracer_on(programs):
    source = f"""
    import subprocess, sys
    print(sys.gettrace())
    subprocess.run([{sys.executable!r}, "-c", "import sys; print(sys.gettrace())"])
    {BOARD}"""
    done = programs.run(source, "--kanban", "__main__:Bord")
    assert done.stdout == "None\nNone\n"
    assert done.stderr.count("can't patch __main__:Bord") == 1


@pytest.mark.parametrize(
    "later", ["atexit.register(fire)", "threading.Thread(target=last).start()"]
)
def test_otelhooks_may_first_be_needed_after_the_main_thread_has_ended(programs, receiver, later):
    source = f"""
        import atexit, threading
        def fire():
            import otelhooks
            otelhooks.fire_hook("a.b")
        def last():
            threading.main_thread().join()
            fire()
        {later}
    """
    assert programs.run(source, env=receiver.env).stderr == ""
    assert len(receiver.events()) == receiver.count("otelhooks.events") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_threads_may_import_triggers_at_the_same_time(programs, receiver, order):
    source = f"""
        import threading
        def fire():
            import otelhooks
            otelhooks.fire_hook("a.b")
        def move():
            import shop
            shop.Board().move_task(1)
        for work in [fire, lambda: __import__("opentelemetry.trace"), move][::{order}]:
            threading.Thread(target=work).start()
    """
    programs.write(BOARD, "shop.py")
    assert programs.run(source, "--kanban", "shop:Board", env=receiver.env).stderr == ""
    assert len(receiver.events()) == 3


@pytest.mark.parametrize(
    "importing",
    [
        "import os; os.environ.clear(); import shop",
        "open('email.py', 'w').write('print(\"theirs\")'); import shop",
        "import importlib.util as u, sys; spec = u.find_spec('shop');"
        "spec.loader = lazy = u.LazyLoader(spec.loader);"
        "shop = sys.modules['shop'] = u.module_from_spec(spec); lazy.exec_module(shop)",
    ],
    ids=["with no environment", "beside its own email module", "lazily"],
)
def test_a_trigger_may_be_imported(programs, receiver, importing):
    programs.write(BOARD, "shop.py")
    source = f"{importing}; shop.Board().move_task(1)"
    done = programs.run(source, "--kanban", "shop:Board", env=receiver.env)
    assert done.stdout == ""
    assert done.stderr == ""
    assert len(receiver.events("kanban_task_moved")) == 1


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "OSError"])
def test_exporting_starts_at_the_next_event_if_the_first_is_interrupted(programs, receiver, error):
    source = f"""
        import contextlib, otelhooks, sys
        class Once:
            def find_spec(self, name, *_):
                if name == "certifi":
                    sys.meta_path.remove(self)
                    raise {error}
        sys.meta_path.insert(0, Once())
        with contextlib.suppress(KeyboardInterrupt):
            otelhooks.fire_hook("a.first")
        otelhooks.fire_hook("a.next")
    """
    programs.run(source, env=receiver.env)
    assert len(receiver.events("a.next")) == 1
