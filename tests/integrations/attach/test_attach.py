"""What attach finds in a process, and what it leaves there."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from otelhooks.attach import script

KILLED_ONCE_IT_HAS_ASKED = """
    import os, sys, otelhooks.cli

    def ask_and_die(pid, script, ask=sys.remote_exec):
        ask(pid, script)
        print(script)
        os.kill(os.getpid(), 9)

    sys.remote_exec = ask_and_die
    otelhooks.cli.main()
"""
PATIENT = """
    import otelhooks.attach.visit, otelhooks.cli
    otelhooks.attach.visit._LEAVE_WITHIN = 3600
    otelhooks.cli.main()
"""
LAUNCHER = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'service'])"
N_PLUS_ONE = """
    import time, sqlalchemy

    connection = sqlalchemy.create_engine("sqlite://").connect()

    def reserve(sender):
        time.sleep(0.12)
        for _ in range(50):
            connection.exec_driver_sql("select 1")
"""
OWN_SDK = """
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    sent, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(export.SimpleSpanProcessor(sent))
    trace.set_tracer_provider(provider)
    span = trace.get_tracer("shop").start_as_current_span

    def query(*_, **__):
        with span("query"):
            __import__("time").sleep(0.12)

    def request(save):
        with span("request"):
            save()

    def parents():
        names = {each.context.span_id: each.name for each in sent.get_finished_spans()}
        return [(s.name, s.parent and names[s.parent.span_id]) for s in sent.get_finished_spans()]
"""


def folder_of(command):
    """The command's folder in /dev/shm, from its socket."""
    links = {each.readlink().name for each in Path(f"/proc/{command.process.pid}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    return next(Path(r[7]).parent for r in rows if f"socket:[{r[6]}]" in links and r[7:])


def test_it_names_the_slow_subscriber_and_its_line_and_leaves_nothing(service, attach):
    command = attach(service.pid)
    folder = folder_of(command)
    assert {"Signal.send", "os._exit", "threads"} <= set(service("changes()"))
    service("save(3), save(seconds=0.5)")
    summary = command.summary()
    assert "4 events, 4 subscriber calls" in summary
    assert re.search(r"1 of 4 +__main__.audit .*\n.* at .*service.py:24", summary)
    service("until(is_alone)")
    assert service("changes()") == []
    assert not folder.exists()
    assert service.ends_quietly()


def test_it_leaves_when_its_time_is_up(service, programs):
    done = programs.otelhooks("attach", service.pid, "--for", "100ms")
    assert done.stderr.endswith("otelhooks: 0 events, 0 subscriber calls\n")
    service("until(is_alone)")
    assert service("changes()") == []


def test_a_program_under_gevent_gets_its_signals_back(service, attach):
    service("__import__('gevent.monkey').monkey.patch_all(), time.sleep(0.001), remember()")
    command = attach(service.pid)
    service("save(2)")
    assert " 2 subscriber calls" in command.summary()
    service("until(is_alone)")
    assert service("changes()") == []


def test_a_second_attach_counts_from_nothing(service, attach):
    for times in (5, 2):
        command = attach(service.pid)
        service(f"save({times})")
        assert f" {times} subscriber calls" in command.summary()


def test_an_attach_that_waits_for_another_to_leave_gives_back_all_too(service, attach):
    first = attach(service.pid)
    service("setattr(sys.modules['otelhooks.attach.attachment'], '_MAX_WAIT', 600)")
    second = attach(service.pid, processes=0)
    service("until(lambda: is_sleeping_in('begin'))")
    first.summary()
    second.wait_for(1).summary()
    service("until(is_alone)")
    assert service("changes()") == []


def test_a_blocked_process_undoes_it_all_once_the_command_is_killed(service, attach):
    command = attach(service.pid)
    folder = folder_of(command)
    service("save(seconds=0.12)")
    service.block()
    command.process.kill()
    while len(list(Path(f"/proc/{service.pid}/task").iterdir())) > 1:
        pass
    assert service("changes()") == []
    assert not folder.exists()
    assert service.ends_quietly()


def test_a_request_that_outlives_a_killed_command_does_nothing(service, programs):
    service.block()
    killed = programs.write(KILLED_ONCE_IT_HAS_ASKED)
    done = programs.command(programs.interpreter, killed, "attach", service.pid, status=-9)
    script = Path(done.stdout.strip())
    assert script.exists()
    service("until(is_alone)")
    assert service("changes(), 'otelhooks' in sys.modules") == ([], False)
    assert not script.parent.exists()
    assert service.ends_quietly()


def test_a_call_that_never_returns_is_named_and_keeps_no_thread_of_ours(service, attach):
    command = attach(service.pid)
    service("threading.Thread(target=lambda: save(seconds=600), daemon=True).start()")
    service("until(lambda: sys.modules['otelhooks.core.faults'].divert.__self__._warnings)")
    summary = command.summary()
    assert "never returned" in summary
    assert "still running at the last report" in summary
    assert "audit has been running" in summary
    service("until(lambda: len(os.listdir('/proc/self/task')) == 2)")
    assert service.ends_quietly()


@pytest.mark.parametrize("ending", ["os._exit", "sys.exit"])
def test_a_forked_child_counts_only_its_own_calls_up_to_its_end(service, attach, ending):
    command = attach(service.pid)
    service("save(10), atexit.unregister(print)")
    assert service(f"in_a_child(lambda: save(3), {ending})") == 0
    summary = command.summary()
    assert " 13 subscriber calls" in summary
    assert "abruptly" not in summary
    service("until(is_alone), in_a_child(save)")
    assert service("changes()") == []


def test_it_ends_with_the_process(service, attach):
    command = attach(service.pid)
    service("save(2)")
    assert service.ends_quietly()
    assert " 2 subscriber calls" in command.process.stderr.read()
    assert command.process.wait() == 0


def test_it_says_when_a_process_was_killed(service, attach):
    command = attach(service.pid)
    service.process.send_signal(signal.SIGKILL)
    assert re.search(rf"Ended abruptly.*: process {service.pid}", command.process.stderr.read())


def test_the_programs_own_traces_are_as_without_us(service, attach, programs):
    programs.write(OWN_SDK, "own.py")
    service("sys.path.append('.'), globals().update(own=__import__('own'))")
    service("saved.connect(own.query) and remember()")
    command = attach(service.pid, "--out", "recording")
    service("own.request(save), own.request(save)")
    assert "own.query" in command.summary()
    assert service("own.parents()") == [("query", "request"), ("request", None)] * 2
    service("until(is_alone)")
    assert service("changes()") == []


def test_the_processs_settings_and_endpoint_are_ignored(serve, attach, programs, receiver):
    programs.write("print('loaded')", "guards.py")
    programs.write('hooks = ["guards.py"]\ndisable = ["blinker"]', "otelhooks.toml")
    settings = {"OTELHOOKS_OUT": "theirs", "OTELHOOKS_SLOW_MS": "9000", "OTEL_SDK_DISABLED": "true"}
    service = serve(env={**receiver.env, **settings})
    command = attach(service.pid)
    service("save(seconds=0.12)")
    assert "__main__.audit" in command.summary()
    assert service.ends_quietly()
    assert not receiver.raw()
    assert not (programs.folder / "theirs").exists()


def test_the_recording_has_each_call_and_no_message(service, attach, programs):
    command = attach(service.pid, "--out", "recording")
    service("save(4), save(seconds=0.5)")
    service("exec('try: save(error=\"private\")\\nexcept KeyError: pass')")
    assert "otelhooks report recording" in command.summary()
    (audit,) = json.loads(programs.otelhooks("report", "recording", "--json").stdout)["subscribers"]
    assert (audit["calls"], audit["errors"]) == (6, 1)
    assert "service.py:24" in programs.otelhooks("report", "recording").stdout
    (file,) = (programs.folder / "recording").glob("*.jsonl")
    assert "KeyError" in file.read_text()
    assert "private" not in file.read_text()


def test_what_must_be_timed_from_the_start_is_named_and_left_alone(service, attach):
    service("__import__('pluggy') and None")
    command = attach(service.pid)
    service("__import__('set_up_earlier').a_listener()")
    assert service("hasattr(sys.modules['pluggy'].PluginManager._hookexec, '__wrapped__')") is False
    assert "SQLAlchemy's listeners; pluggy's hooks" in command.summary()


@pytest.mark.parametrize("kind", ["neither", "on_a_route", "on_a_mount", "a_plain_function"])
def test_starlettes_layers_are_named_only_if_some_were_missed(service, attach, kind):
    service("sys.modules.update(dict.fromkeys(['openai', 'botocore.client'], type(sys)('stub')))")
    command = attach(service.pid)
    service(f"__import__('set_up_earlier').{kind}()")
    missed = re.findall("Not timed.*: (\\S+)", command.summary())
    assert missed == ([] if kind == "neither" else ["Starlette's"])


def test_with_every_framework_serving_all_is_given_back_each_time(service, attach):
    service("globals().update(site=__import__('frameworks'))")
    service("site.serve(), site.serve(), until(is_alone), remember()")
    exit_handlers = service("atexit._ncallbacks()")
    for _ in range(2):
        command = attach(service.pid)
        assert service("site.serve()") == {200}
        summary = command.summary()
        for event in "django.middleware", "flask.before", "starlette.", "fastapi.", "aiohttp.":
            assert event in summary
        assert "Not timed" not in summary
        service("until(is_alone)")
        assert service("changes()") == []
        assert service("atexit._ncallbacks()") == exit_handlers + 1  # The idle one, in the manual.
    assert service("site.serve()") == {200}


def test_a_process_that_runs_a_new_program_is_timed_again(service, attach):
    command = attach(service.pid)
    print(
        "save(2), os.execv(sys.executable, sys.orig_argv)", file=service.process.stdin, flush=True
    )
    assert service.process.stdout.readline() == "ready\n"
    command.wait_for(0)
    service("None")
    command.wait_for(1)
    service("save(3)")
    assert " 5 subscriber calls" in command.summary()


def test_a_process_that_becomes_a_daemon_is_followed(service, attach):
    command = attach(service.pid)
    service("become_a_daemon(), save(2)")
    assert service.ends_quietly()
    assert " 2 subscriber calls" in command.process.stderr.read()


def test_a_descriptor_that_the_program_has_reused_is_not_closed(tmp_path):
    ours = socket.socket(socket.AF_UNIX)
    opened, number = os.fstat(ours.fileno()), ours.fileno()
    with (tmp_path / "theirs").open("w") as theirs:
        os.dup2(theirs.fileno(), number)
    script._close(ours, opened)
    assert os.write(number, b"still open")
    os.close(number)


def test_a_second_ctrl_c_does_not_wait_for_a_stopped_process(service, attach, programs):
    command = attach(service.pid, program=[programs.write(PATIENT)])
    service.process.send_signal(signal.SIGSTOP)
    command.process.send_signal(signal.SIGTERM)  # Two of the same signal could arrive as one.
    assert f"as soon as it can run: process {service.pid}" in command.summary()
    service.process.send_signal(signal.SIGCONT)
    service("until(is_alone)")
    assert service("changes()") == []


def test_the_programs_own_import_hooks_work_afterwards(service, attach):
    attach(service.pid).summary()
    service("__import__('wrapt').register_post_import_hook(lambda _: before.clear(), 'colorsys')")
    assert service("__import__('colorsys') and before") == {}


def test_it_gives_way_when_the_program_starts_otelhooks_itself(service, attach):
    command = attach(service.pid)
    service("__import__('otelhooks').configure()")
    command.wait_for(0).summary()
    service("save(2)")
    service("__import__('pluggy') and None")
    assert service("hasattr(sys.modules['pluggy'].PluginManager._hookexec, '__wrapped__')")
    assert " 2 subscriber calls" in service.process.communicate()[1]


def test_the_queries_of_an_engine_that_was_made_earlier_are_counted(service, attach, programs):
    programs.write(N_PLUS_ONE, "stock.py")
    service("sys.path.append('.'), saved.connect(__import__('stock').reserve) and None")
    command = attach(service.pid)
    service("save()")
    assert re.search(r"50 queries.*stock.py:9", command.summary())


def test_a_launcher_that_only_waits_has_its_child_timed(start, attach):
    launcher = start("-c", LAUNCHER)
    assert launcher.stdout.readline() == "ready\n"
    print("save()", file=launcher.stdin, flush=True)
    launcher.stdout.readline()
    command = attach(launcher.pid)
    print("save(2)", file=launcher.stdin, flush=True)
    launcher.stdout.readline()
    summary = command.summary()
    assert " 2 subscriber calls" in summary
    assert f"idle or blocked throughout: process {launcher.pid}" in summary
    assert launcher.communicate() == ("ended\n", "")
