"""A class hook that posts events to a URL, from a thread so that no emitter ever waits for it.

Put it beside your program, and name it in otelhooks.toml:

    [plugins."webhook:Webhook"]
    url = "http://localhost:9000/events"
    events = ["kanban_task_done", "job_completed"]

It sends whole payloads, prompts and results included: `capture` applies to telemetry alone.
"""

import json
import queue
import threading
from urllib.request import Request, urlopen

from otelhooks import BaseEventHook, HookInput


class Webhook(BaseEventHook):
    label = "webhook"
    name = "Webhook sender"
    description = "Posts the configured events as JSON"
    version = "1.0"
    compatible_framework_version = ">=0.1"
    authors = ("otelhooks",)

    def on_setup(self) -> None:
        self.url = self.config["url"]
        self.timeout = self.config.get("timeout", 5)
        for event_type in self.config["events"]:
            try:
                self.subscribe_to_event_type(event_type)
            except ValueError as error:
                self.logger.warning("Not sending {}: {}", event_type, error)
        self.fired = self.sent = 0
        self.outbox: queue.Queue[bytes] = queue.Queue(maxsize=1000)
        self.progress = threading.Condition()
        threading.Thread(target=self.send_forever, daemon=True).start()

    def on_triggered(self, event: HookInput) -> None:
        body = json.dumps(event.to_dict(), default=str).encode()
        with self.progress:
            self.fired += 1
            if not self.outbox.full():
                self.outbox.put(body)

    def on_teardown(self) -> None:
        with self.progress:
            self.progress.wait_for(lambda: not self.outbox.unfinished_tasks, self.timeout)
        if self.sent < self.fired:
            self.logger.warning("{} of {} events were not sent", self.fired - self.sent, self.fired)

    def send_forever(self) -> None:
        while True:
            body = self.outbox.get()
            try:
                request = Request(self.url, body, {"Content-Type": "application/json"})
                urlopen(request, timeout=self.timeout).close()
                self.sent += 1
            except Exception as error:
                self.logger.debug("The receiver failed: {}", error)
            with self.progress:
                self.outbox.task_done()
                self.progress.notify_all()
