"""One request ends within its time-out, and reads a bounded reply, whatever the backend does."""

import contextlib
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import trustme

from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.plan import otlp_sender

OK = b"HTTP/1.1 200 OK\r\n"
# What a backend starts with, what it then repeats for ever, and what we make of it.
DRIPS = {
    "headers": (OK + b"X: ", b"x", "busy"),
    "continues": (b"", b"HTTP/1.1 100 Continue\r\n\r\n", "busy"),
    "body": (OK + b"Content-Length: 4000000\r\n\r\n", b"x", "accepted"),
    "trailers": (OK + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X: x\r\n", "accepted"),
    "an error's body": (b"HTTP/1.1 503 Busy\r\n\r\n", b"x", "busy"),
}


@contextlib.contextmanager
def serving(talk, tls=None):
    """A port on which `talk(client, stop)` answers one connection."""
    stop = threading.Event()

    def serve():
        with (
            contextlib.suppress(OSError),
            server.accept()[0] as client,
            tls.wrap_socket(client, server_side=True) if tls else client as stream,
        ):
            talk(stream, stop)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield server.getsockname()[1]
        finally:
            stop.set()


def dripping(start, repeated, pause=0.02):
    def talk(client, stop):
        client.recv(65536)
        client.sendall(start)
        while not stop.wait(pause):
            client.sendall(repeated)

    return talk


def send(url, timeout=0.5, protocol="http/protobuf", certificate=""):
    endpoint = Endpoint("traces", protocol, url, {}, "none", timeout, True, certificate, "", "")
    with contextlib.closing(otlp_sender(endpoint)) as sender:
        return sender.send([], timeout)


@pytest.mark.parametrize("drip", DRIPS)
def test_a_reply_that_never_ends_is_cut_off(drip):
    start, repeated, status = DRIPS[drip]
    with serving(dripping(start, repeated)) as port:
        assert send(f"http://127.0.0.1:{port}").status == status


def test_a_reply_that_never_ends_is_cut_off_over_tls(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(file := tmp_path / "authority.pem")
    with serving(dripping(*DRIPS["headers"][:2]), tls) as port:
        assert "timed out" in send(f"https://127.0.0.1:{port}", certificate=str(file)).said


def test_a_handshake_that_never_ends_is_cut_off():
    a_long_tls_record = b"\x16\x03\x03\x3f\xff"
    with serving(dripping(a_long_tls_record, b"\0")) as port:
        assert "timed out" in send(f"https://127.0.0.1:{port}").said


def test_a_look_up_that_never_ends_is_left_behind(monkeypatch):
    answer = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answer.wait())
    with serving(dripping(b"", b"")) as port:
        reply = send(f"http://localhost:{port}")
    answer.set()
    assert reply.status == "unreachable"
    assert "looking up" in reply.said


@pytest.mark.parametrize("start", [b"\r\n", b"Transfer-Encoding: chunked\r\n\r\n-1\r\n"])
def test_a_flood_is_cut_off_without_waiting_for_the_time_out(start):
    with serving(dripping(OK + start, b"x" * 65536, pause=0.001)) as port:
        assert send(f"http://127.0.0.1:{port}", timeout=3600).status == "accepted"


def test_a_grpc_greeting_that_never_ends_is_cut_off():
    a_long_settings_frame = b"\x00\x3f\xfc\x04\x00\x00\x00\x00\x00"
    with serving(dripping(a_long_settings_frame, b"\0")) as port:
        assert "DEADLINE_EXCEEDED" in send(f"http://127.0.0.1:{port}", protocol="grpc").said


def test_a_grpc_reply_that_is_too_large_does_not_send_the_batch_again():
    export = grpc.unary_unary_rpc_method_handler(lambda *_: bytes(5 * 2**20))
    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    handler = grpc.method_handlers_generic_handler(service, {"Export": export})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    reply = send(f"http://127.0.0.1:{port}", timeout=60, protocol="grpc")
    server.stop(0).wait()
    assert reply.status == "accepted", reply
