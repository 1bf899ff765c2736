"""One slow call, with the real instrumentors of sqlite3 and requests. It prints nothing."""

import sqlite3
import sys
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import requests
from opentelemetry import trace
from opentelemetry.instrumentation.requests import RequestsInstrumentor
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

import otelhooks


class Slowly(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.3)
        self.send_response(204)
        self.end_headers()


def tell_the_crm(_):
    for _ in range(3):
        cursor.execute("SELECT 1")
    requests.get(f"http://127.0.0.1:{server.server_port}/")


SQLite3Instrumentor().instrument()
RequestsInstrumentor().instrument()
cursor = sqlite3.connect(":memory:").cursor()
server = HTTPServer(("127.0.0.1", 0), Slowly)
threading.Thread(target=server.handle_request).start()
otelhooks.add_hook("shop.sold", tell_the_crm)
in_a_request = sys.argv[1] == "in a request"
with trace.get_tracer("shop").start_as_current_span("request") if in_a_request else nullcontext():
    cursor.execute("VALUES (1)")
    otelhooks.fire_hook("shop.sold")
