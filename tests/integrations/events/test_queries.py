"""Subscribers' queries, against the databases' own logs."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.support.postgres import postgres_server
from tests.support.programs import packages
from tests.support.viewing import viewing

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def postgresql():
    with postgres_server() as new_database:
        yield new_database


class Played:
    """One run of a program: what we counted, and what the database logged."""

    def __init__(self, programs, name, *flags):
        for each in name, "statement_log.py":
            shutil.copy(PROGRAMS / each, programs.folder)
        self._name, self.folder = name, programs.folder
        done = programs.otelhooks("run", "--out", "recording", *flags, name)
        self.summary, self.logged = done.stderr, json.loads(done.stdout)
        report = json.loads(programs.otelhooks("report", "recording", "--json").stdout)
        self.rows = {row["name"].removeprefix("__main__."): row for row in report["subscribers"]}
        self.counted = {n: r["queries"]["total"] for n, r in self.rows.items() if r["queries"]}

    def line(self, mark):
        lines = (PROGRAMS / self._name).read_text().splitlines()
        (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
        return f"{self._name}:{number}"

    def repeats_at(self, subscriber, mark):
        return self.rows[subscriber]["queries"]["at"].endswith(self.line(mark))


def use(programs, request, where):
    programs.use("boards")
    if where == "postgresql":
        programs.env["DATABASE"] = request.getfixturevalue("postgresql")()
    elif where == "django 4.2":
        programs.env["PYTHONPATH"] = packages("events-old")


@pytest.mark.parametrize("where", ["sqlite", "postgresql", "django 4.2"])
def test_djangos_counts_equal_the_databases_log(programs, request, where):
    use(programs, request, where)
    played = Played(programs, "django_queries.py", "--slow-ms", "20")
    counted, logged = played.counted, played.logged
    for name in "in_a_loop", "in_transactions", "in_a_pool", "outer", "failing":
        assert counted[name] == logged[name], name
    assert (counted["in_bulk"], logged["in_bulk"]) == (1, 3)  # The log has a line for each row.
    assert counted["watched"] == 2  # As many as Django itself captured.
    assert (counted["outer"], counted["inner"]) == (3, 2)
    assert (counted["thread_one"], counted["thread_two"], logged["threads"]) == (20, 30, 50)
    assert (counted["our_own"], logged["our_own"]) == (3, 103)
    if where != "django 4.2":
        assert (counted["task_one"], counted["task_two"], logged["tasks"]) == (14, 18, 32)
        assert played.repeats_at("task_one", "task_one")
    assert played.repeats_at("watched", "read") and played.repeats_at("in_a_pool", "read")
    assert "otelhooks/kit" not in (played.folder / "traceback.txt").read_text()

    said = f"1,500 queries, 1,498 of them from {played.line('in_a_loop')}"
    row = played.rows["in_a_loop"]
    assert (row["cause"], row["waited_on"]) == ("waiting", "database")
    assert "N+1" in row["advice"]
    for text in played.summary, programs.otelhooks("report", "recording").stdout:
        assert said in text and row["advice"] in text
    recorded = "".join(path.read_text() for path in (played.folder / "recording").glob("*.jsonl"))
    assert "otelhooks.queries" in recorded
    assert "SELECT" not in recorded and "a secret" not in recorded


@pytest.mark.parametrize("where", ["sqlite", "postgresql"])
def test_sqlalchemys_counts_equal_the_databases_log(programs, request, where):
    use(programs, request, where)
    played = Played(programs, "sqlalchemy_queries.py")
    counted, logged = played.counted, played.logged
    assert counted["in_a_loop"] == logged["in_a_loop"] == 201
    assert counted["in_batches"] == logged["in_batches"] == 5  # Three, and a savepoint's two.
    assert (counted["task_one"], counted["task_two"], logged["tasks"]) == (7, 9, 16)
    assert (counted["listener"], logged["listener"]) == (10, 21)
    for name in "in_a_loop", "task_one", "listener":
        assert played.repeats_at(name, name)


def test_a_boards_own_statements_are_not_counted(programs, request):
    use(programs, request, "sqlite")
    played = Played(programs, "django_queries.py", "--kanban", "__main__:Item")
    assert "kanban_task_moved" in played.summary
    assert played.counted["in_transactions"] == 6


def test_no_line_leaves_with_capture_none(programs, request):
    use(programs, request, "sqlite")
    played = Played(programs, "sqlalchemy_queries.py", "--capture", "none", "--slow-ms", "1")
    row = played.rows["in_a_loop"]
    assert row["queries"] == row["slow_call_queries"] == {"total": 201, "repeated": 0, "at": None}


QUICK_IN_A_CHILD = """\
    import multiprocessing, otelhooks, sqlalchemy as sa, time

    def quick(_):
        time.sleep(0.01)
        for _ in range(10):
            connection.execute(sa.text("SELECT 1"))
        connection.execute(sa.text("SELECT 2"))

    connection = sa.create_engine("sqlite://").connect()
    otelhooks.add_hook("shop.sold", quick)
    fire = lambda: [otelhooks.fire_hook("shop.sold") for _ in range(150)]
    child = multiprocessing.get_context("fork").Process(target=fire)
    child.start()
    child.join()
"""


def test_a_quick_subscribers_queries_add_up_even_in_a_child(programs):
    flags = "--out", "recording", "--handler-spans", "slow", "--slow-ms", "1400"
    summary = programs.run(QUICK_IN_A_CHILD, *flags).stderr
    for text in summary, programs.otelhooks("report", "recording").stdout:
        assert "1,650 queries, 1,500 of them from " in text and ".py:6\n" in text
        assert "N+1" in text
    (row,) = json.loads(programs.otelhooks("report", "recording", "--json").stdout)["subscribers"]
    address = "/calls?" + urlencode({"kind": "hook", "name": row["name"], "place": row["location"]})
    with (
        viewing(programs, programs.folder / "recording") as url,
        urlopen(f"{url}page?{urlencode({'at': address})}") as reply,
    ):
        page = reply.read().decode()
    assert "1,650 queries, 1,500 of them from " in page and "N+1" in page


EXISTING = """
    import otelhooks, sqlalchemy as sa
    from concurrent.futures import ThreadPoolExecutor
    from opentelemetry.sdk.trace import Span, TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    owners = sa.Connection, sa.engine.default.DefaultDialect, ThreadPoolExecutor, Span
    before = [dict(vars(owner)) for owner in owners]
    connection = sa.create_engine("sqlite://").connect()
    otelhooks.add_hook("shop.sold", lambda _: connection.execute(sa.text("SELECT 1")) and None)
    traces = TracerProvider()
    traces.add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    for _ in range(2):
        otelhooks.instrument(traces)
        otelhooks.fire_hook("shop.sold")
        otelhooks.shutdown()
        for owner, members in zip(owners, before):
            assert all(vars(owner)[name] is member for name, member in members.items()), owner
    calls = [span for span in spans.get_finished_spans() if span.name.startswith("hook")]
    print([call.attributes["otelhooks.queries"] for call in calls])
"""


def test_the_seams_cover_an_open_connection_and_go_with_telemetry(programs):
    assert programs.python(EXISTING).stdout == "[1, 1]\n"


def test_middleware_gets_none_of_the_views_queries_or_another_requests(programs):
    programs.use("boards")
    counted = Played(programs, "middleware_queries.py").counted
    assert sorted(counted.values()) == [10 * (1 + 2), 10 * (3 + 4)]


def reported(programs, source, *flags):
    programs.run(source, "--out", "recording", *flags)
    (row,) = json.loads(programs.otelhooks("report", "recording", "--json").stdout)["subscribers"]
    return row


WITH_A_HOOK = """
    import asyncio, gevent, otelhooks, sqlalchemy as sa, subprocess, time
    connection = sa.create_engine("sqlite://").connect()
    query = lambda sql="SELECT 1": connection.execute(sa.text(sql)).all()
"""


def test_a_call_that_computes_between_its_queries_is_not_blamed_on_them(programs):
    source = f"""{WITH_A_HOOK}
    def scores(_):
        for _ in range(60):
            query()
            until = time.thread_time() + 0.004
            while time.thread_time() < until:
                pass
    otelhooks.add_hook("a.b", scores), otelhooks.fire_hook("a.b")
    """
    row = reported(programs, source)
    assert (row["waited_on"], row["queries"]["total"]) == (None, 60)
    assert "N+1" not in (row["advice"] or "")


def test_one_slow_query_gets_advice_of_its_own(programs):
    source = f"""{WITH_A_HOOK}
    SLOW = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3e6) SELECT max(i) FROM n"
    otelhooks.add_hook("a.b", lambda _: query(SLOW) and None), otelhooks.fire_hook("a.b")
    """
    row = reported(programs, source, "--slow-ms", "40")
    assert row["waited_on"] == "database" and row["advice"].startswith("A slow query")


def test_a_wait_in_a_pools_thread_is_named(programs):
    source = f"""{WITH_A_HOOK}
    async def converts(_):
        await asyncio.to_thread(subprocess.run, ["sleep", "0.4"])
    otelhooks.add_hook("a.b", converts), otelhooks.fire_hook("a.b")
    """
    assert reported(programs, source)["waited_on"] == "subprocess"


def test_a_pools_thread_that_sleeps_between_its_queries_is_not_blamed_on_them(programs):
    source = f"""{WITH_A_HOOK}
    def polls():
        with sa.create_engine("sqlite://").connect() as connection:
            for _ in range(40):
                connection.execute(sa.text("SELECT 1")), time.sleep(0.015)
    async def hands_over(_):
        await asyncio.to_thread(polls)
    otelhooks.add_hook("a.b", hands_over), otelhooks.fire_hook("a.b")
    """
    row = reported(programs, source)
    assert (row["waited_on"], row["queries"]["total"]) == ("sleep", 40)


def test_a_pools_error_has_no_frame_of_ours(programs):
    source = f"""{WITH_A_HOOK}
    import concurrent.futures, traceback
    def fails(_):
        error = concurrent.futures.ThreadPoolExecutor().submit(lambda: 1 / 0).exception()
        print([frame.name for frame in traceback.extract_tb(error.__traceback__)][1:])
    otelhooks.add_hook("a.b", fails), otelhooks.fire_hook("a.b")
    """
    assert programs.run(source).stdout == "['<lambda>']\n"


def test_a_pool_of_interpreters_gets_its_job_as_it_was_given(programs):
    programs.use("web")
    source = """
    import concurrent.futures, otelhooks, sqlalchemy
    def delegates(_):
        with concurrent.futures.InterpreterPoolExecutor(1) as pool:
            print(pool.submit(abs, -3).result())
    otelhooks.add_hook("a.b", delegates), otelhooks.fire_hook("a.b")
    otelhooks.tool(delegates)(None)
    """
    assert programs.run(source).stdout == "3\n3\n"


def test_a_call_keeps_its_queries_while_the_call_around_it_is_paused(programs):
    source = f"""{WITH_A_HOOK}
    import pluggy
    class Plugin:
        @pluggy.HookimplMarker("shop")
        def outer(self):
            otelhooks.fire_hook("a.b")
        @pluggy.HookimplMarker("shop")
        def inner(self):
            query(), query()
    plugins = pluggy.PluginManager("shop")
    plugins.register(Plugin())
    otelhooks.add_hook("a.b", lambda _: (plugins.hook.inner(), query()) and None)
    plugins.hook.outer()
    """
    programs.run(source, "--out", "recording")
    rows = json.loads(programs.otelhooks("report", "recording", "--json").stdout)["subscribers"]
    counted = {row["name"].rpartition(".")[2]: row["queries"]["total"] for row in rows}
    assert counted == {"outer": 1, "<lambda>": 3, "inner": 2}


def test_greenlets_do_not_get_each_others_queries(programs):
    source = f"""
    from gevent import monkey; monkey.patch_all(){WITH_A_HOOK}
    def takes_turns(_):
        for _ in range(3):
            query(), time.sleep(0.001)
    otelhooks.add_hook("a.b", takes_turns)
    gevent.joinall([gevent.spawn(otelhooks.fire_hook, "a.b") for _ in range(4)])
    """
    assert reported(programs, source)["queries"]["total"] == 12


def test_a_loop_of_queries_is_explained_even_without_samples(programs):
    source = f"""
    from gevent import monkey; monkey.patch_all(){WITH_A_HOOK}
    otelhooks.add_hook("a.b", lambda _: [query() for _ in range(3000)] and None)
    otelhooks.fire_hook("a.b")
    """
    row = reported(programs, source, "--slow-ms", "10")
    assert (row["waited_on"], row["stack"]) == ("database", []) and "N+1" in row["advice"]


def test_a_long_wait_beside_quick_queries_is_not_blamed_on_them_without_samples(programs):
    source = f"""
    from gevent import monkey; monkey.patch_all(){WITH_A_HOOK}
    def waits(_):
        [query() for _ in range(300)], time.sleep(0.4), [query() for _ in range(300)]
    otelhooks.add_hook("a.b", waits), otelhooks.fire_hook("a.b")
    """
    row = reported(programs, source)
    assert (row["waited_on"], row["queries"]["total"]) == (None, 600)


def test_our_reads_of_a_store_are_not_counted(programs):
    source = f"""{WITH_A_HOOK}
    class Store:
        def get_task(self, task_id):
            return {{"id": task_id, "status": query("SELECT status FROM task")[0][0]}}
        def move_task(self, task_id, status):
            connection.execute(sa.text("UPDATE task SET status = :to"), {{"to": status}})
            connection.commit()
    connection.execute(sa.text("CREATE TABLE task AS SELECT 'new' AS status"))
    otelhooks.patch_kanban(Store)
    otelhooks.add_hook("a.b", lambda _: Store().move_task(1, "doing")), otelhooks.fire_hook("a.b")
    """
    assert reported(programs, source)["queries"]["total"] == 1
    assert "kanban_task_moved" in programs.otelhooks("report", "recording", "--json").stdout


@pytest.mark.parametrize("where", ["in a request", "alone"])
def test_the_first_slow_calls_sql_and_http_spans_are_shown_below_it(programs, where):
    programs.use("agents")
    flags = "--out", "recording", "--handler-spans", "slow"
    programs.otelhooks("run", *flags, str(PROGRAMS / "beside_instrumentors.py"), where)
    recorded = "".join(path.read_text() for path in (programs.folder / "recording").glob("*.jsonl"))
    (call,) = (
        span
        for line in recorded.splitlines()
        for batch in json.loads(line).get("resourceSpans", ())
        for scope in batch["scopeSpans"]
        for span in scope["spans"]
        if span["name"].startswith("hook ")
    )
    assert len(call["links"]) == 4
    shown = programs.otelhooks("show", "recording", call["traceId"]).stdout
    assert "waiting on HTTP at" in shown
    column = {line.index(w) for line in shown.splitlines() for w in ("SELECT", "GET") if w in line}
    (hook,) = (line for line in shown.splitlines() if "  hook " in line)
    assert column == {hook.index("hook ") + 2} and shown.count("SELECT") == 3


def test_a_loop_of_queries_is_reported_however_quick_it_was(programs):
    source = f"""{WITH_A_HOOK}
    otelhooks.add_hook("a.b", lambda _: [query() for _ in range(20)] and None)
    otelhooks.fire_hook("a.b")
    """
    programs.run(source, "--out", "recording", "--slow-ms", "60000")
    assert "20 queries" in programs.otelhooks("report", "recording").stdout


def test_a_wrapper_that_passes_a_query_on_is_not_its_slow_line(programs):
    source = """
    import functools, time, otelhooks
    from django.conf import settings
    from django.db import connection
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "a"}})
    cursor = connection.cursor()
    connection.connection.create_aggregate("wait", 0, type("Wait", (), {
        "step": staticmethod(int), "finalize": staticmethod(functools.partial(time.sleep, 0.25))
    }))
    def asks(_):
        cursor.execute("SELECT wait()")
    otelhooks.add_hook("a.b", asks)
    with connection.execute_wrapper(lambda execute, *query: execute(*query)):
        otelhooks.fire_hook("a.b")
    """
    assert "waiting on the database at app.py:11 in asks" in programs.run(source).stderr
