"""Usage: main.py LIBRARY OUTPUT [guarded]. Without `guarded`, otelhooks is never imported."""

import gc
import importlib
import os
import sys
from urllib.parse import urlsplit

URLS = [os.environ.get(name, "") for name in ("ANTHROPIC_BASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT")]
OURS = [(host, urlsplit(url).port) for url in URLS if url for host in ("127.0.0.1", b"127.0.0.1")]


def stay_on_our_servers(event, arguments):
    """A client that ignored its endpoint would call its provider, or a local Ollama."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        address = arguments[1] if event == "socket.connect" else arguments[:2]
        if address not in OURS:
            raise ConnectionRefusedError(f"{address} is not one of the test's servers")


sys.addaudithook(stay_on_our_servers)
gc.disable()  # Collections would take a good part of the time that the imports do.
importlib.import_module(f"with_{sys.argv[1]}")
