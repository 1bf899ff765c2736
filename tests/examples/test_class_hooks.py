import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.programs import OTELHOOKS, ROOT

FIRES_ON_A_LOOP = """
    import asyncio, otelhooks

    async def main():
        for event in ("job_started", "job_completed", "job_completed"):
            otelhooks.fire_hook(event, {"job_id": "j1"})
        await otelhooks.drain()
        print("the loop is free")

    asyncio.run(main())
"""


def test_the_tracker_writes_its_summary_at_exit(programs):
    programs.command(sys.executable, ROOT / "examples" / "activity_tracker.py")
    assert json.loads((programs.folder / "activity.json").read_text()) == {
        "writer": {"registered": 1, "tasked": 2, "task_completed": 2},
        "editor": {"registered": 1, "tasked": 1, "task_completed": 1},
    }


@pytest.fixture
def server(programs):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.may_answer.wait()
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if server.alive:
                self.send_response(204)
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.may_answer, server.alive = [], threading.Event(), True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        shutil.copy(ROOT / "examples" / "webhook.py", programs.folder)
        settings = f"""
            [plugins."webhook:Webhook"]
            url = "http://127.0.0.1:{server.server_port}"
            events = ["job_completed", "job_complete"]
            timeout = 100
        """
        programs.write(settings, "otelhooks.toml")
        yield server
        server.may_answer.set()
        server.shutdown()


def test_the_webhook_sends_what_is_configured_without_holding_up_the_loop(programs, server):
    with programs.start(*OTELHOOKS, "run", programs.write(FIRES_ON_A_LOOP)) as process:
        assert process.stdout.readline() == "the loop is free\n"
        assert server.posts == []
        server.may_answer.set()
        _, stderr = process.communicate()
    assert [post["event_name"] for post in server.posts] == ["job_completed"] * 2
    assert "Not sending job_complete: Unknown event" in stderr


def test_the_webhook_survives_a_dead_receiver(programs, server):
    server.alive = False
    server.may_answer.set()
    assert "2 of 2 events were not sent" in programs.run(FIRES_ON_A_LOOP).stderr
