import os
import re
import signal
import socket
import urllib.request

from tests.support.programs import OTELHOOKS, ROOT

PROJECT = {
    "manage.py": """
        import os, sys
        os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/settings.py": """
        SECRET_KEY, DEBUG, ROOT_URLCONF = "key", True, "shop.urls"
        INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}
    """,
    "shop/urls.py": """\
        import time
        from django.contrib.auth.models import Group
        from django.db.models.signals import post_save as saved
        from django.dispatch import receiver
        from django.http import HttpResponse
        from django.urls import path

        @receiver(saved, sender=Group)
        def tell_the_crm(**named):
            time.sleep(0.25)

        urlpatterns = [path("", lambda request: HttpResponse(Group.objects.create(name="a")))]
    """,
}
SIGNAL = """
    import asyncio, time
    from django.conf import settings
    from django.dispatch import Signal
    from opentelemetry import trace

    settings.configure()
    paid, tracer = Signal(), trace.get_tracer("shop")
"""


def test_runserver_names_the_slow_receiver_when_it_is_stopped(programs):
    programs.use("events")
    for name, source in PROJECT.items():
        programs.write(source, name)
    programs.command(programs.interpreter, "manage.py", "migrate")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    run = [programs.interpreter, *OTELHOOKS[1:], "run", "manage.py", "runserver", address]
    with programs.start(*run) as server:
        assert any("Quit the server" in line for line in server.stdout)
        assert urllib.request.urlopen(f"http://{address}/").read() == b"a"
        os.killpg(server.pid, signal.SIGINT)  # As Ctrl-C does.
        summary = server.communicate(timeout=60)[1]
    assert "1  django.post_save" in summary
    assert "shop.urls.tell_the_crm  shop/urls.py:8" in summary
    assert "waiting at shop/urls.py:10 in tell_the_crm" in summary


def test_async_receivers_side_by_side_leave_the_senders_span_current(programs, compare, receiver):
    programs.use("events")
    programs.env["OTELHOOKS_HANDLER_SPANS"] = "all"
    source = """
        def after(turns):
            async def wait(**named):
                for _ in range(turns):
                    await asyncio.sleep(0)
            return wait

        for turns in 3, 1, 2:
            paid.connect(after(turns), weak=False)

        async def main():
            with tracer.start_as_current_span("request") as request:
                await paid.asend(None)
                print(trace.get_current_span() is request)

        asyncio.run(main())
    """
    assert compare(SIGNAL, source) == "True\n"
    assert [receiver.parent(span).name for span in receiver.spans("hook ")] == ["request"] * 3


def test_a_receiver_that_sentry_wraps_is_named_after_the_users_function(programs, report):
    programs.use("events")
    source = """
    import sentry_sdk

    class Discard(sentry_sdk.transport.Transport):
        def capture_envelope(self, envelope):
            pass

    sentry_sdk.init("http://key@127.0.0.1:9/1", transport=Discard, traces_sample_rate=1.0)
    paid.connect(lambda **named: time.sleep(0.25), weak=False)
    paid.send(None)
    """
    programs.run(SIGNAL + source, "--out", "out")
    rows = [(row["name"], row["cause"]) for row in report()["subscribers"] if row["slow"]]
    assert rows == [("__main__.<lambda>", "waiting")]


def test_django_is_patched_only_while_telemetry_is_on(programs):
    source = """
    import otelhooks

    before = dict(vars(Signal))
    otelhooks.add_hook("*", print)
    assert vars(Signal) == before
    paid.connect(lambda **named: None, weak=False)
    for switch_off in otelhooks.uninstrument, otelhooks.shutdown:
        otelhooks.configure()
        assert vars(Signal) != before
        paid.send(None)
        switch_off()
        assert vars(Signal) == before
    """
    done = programs.python(SIGNAL + source)
    assert "2 events, 2 subscriber calls" in done.stderr
    assert done.stdout == ""  # Our registry heard nothing.


def test_the_manuals_example_has_the_two_culprits_that_it_shows(programs):
    example = ROOT / "examples" / "django_shop.py"
    assert "import otelhooks" not in example.read_text()
    summary = programs.otelhooks("run", "--slow-ms", "250", example).stderr.replace(f"{ROOT}/", "")
    page = (ROOT / "docs/how-to/slow-subscribers.md").read_text()
    shown = re.findall(r"(?:__main__\S+ |waiting at) examples/\S+", page)
    assert len(set(shown)) == 3 and [each for each in shown if each not in summary] == []
