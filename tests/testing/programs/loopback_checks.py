"""The start of a driver. It raises only the audit events of sockets, so nothing is ever sent."""

import os
import sys


def is_refused(event, *args):
    try:
        sys.audit(event, *args)
    except PermissionError:
        return True
    return False


for host, expected in {
    "127.0.0.1": False,
    "::1": False,
    "localhost": False,
    "a.invalid": True,
}.items():
    assert is_refused("socket.connect", None, (host, 80)) == expected, host
    assert is_refused("socket.sendto", None, (host, 80)) == expected, host
    assert is_refused("socket.getaddrinfo", host, 80, 0, 0, 0) == expected, host
assert is_refused("socket.connect", None, ("192.0.2.1", 80))
assert not is_refused("socket.connect", None, "a.sock")
assert os.environ["HTTPS_PROXY"].startswith("http://127.0.0.1:")
assert {"SOME_API_KEY", "OTEL_EXPORTER_OTLP_HEADERS"}.isdisjoint(os.environ)
if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
    assert "otelhooks" not in sys.modules
