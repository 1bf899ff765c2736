"""Serves the live page: on loopback only, and only to whoever has its address."""

import os
import re
import secrets
import socketserver
import sqlite3
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

from otelhooks.report.index.database import Index
from otelhooks.report.pages import site
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.pieces import wording
from otelhooks.report.render.html.document import document
from otelhooks.report.render.html.pages import as_html

_LOOPBACK = "127.0.0.1"
_QUIET_AFTER = 10
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Server(socketserver.ThreadingTCPServer):
    """The HTTP server of `otelhooks view`.

    Other users of this machine can reach the port too, so every path begins with a secret.
    """

    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # On Windows it lets two servers share a port.

    def __init__(self, index: Index, name: str, port: int) -> None:
        super().__init__((_LOOPBACK, port), _PageHandler)
        self.index, self.name, self.secret = index, name, secrets.token_urlsafe(18)
        self.url = f"http://{_LOOPBACK}:{self.server_address[1]}/{self.secret}/"

    def service_actions(self) -> None:
        """Keep the index current while no page is open. A request will report any error."""
        with suppress(OSError, sqlite3.Error), self.index.up_to_date():
            pass


class _PageHandler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # The page has been closed.
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        secret, slash, rest = path.removeprefix("/").partition("/")
        if not self._is_from_our_page():
            self._reply(HTTPStatus.FORBIDDEN, "Only this page's own host and origin are served.")
        elif not (slash and secrets.compare_digest(secret.encode(), self.server.secret.encode())):
            self._reply(HTTPStatus.FORBIDDEN, "Open the whole address that otelhooks view printed.")
        elif rest == "page":
            values = parse_qs(query)
            self._page(values.get("at", ["/"])[0], values.get("known", [""])[0])
        elif rest:
            self._reply(HTTPStatus.NOT_FOUND, "There is nothing at this address.")
        else:
            self._reply(HTTPStatus.OK, document(self.server.name), "text/html")

    def log_message(self, *_: object) -> None:
        pass

    def _is_from_our_page(self) -> bool:
        """Whether Host and Origin name this machine. Any other name could be DNS rebinding.

        Any port will do, since a tunnel may change it.
        """
        host = self.headers.get("Host", "").lower()
        is_ours = re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host) is not None
        return is_ours and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _page(self, address: str, known: str) -> None:
        try:
            with self.server.index.up_to_date() as snapshot:
                # A window such as "the last minute" moves on, though nothing is recorded.
                tick = int(time.time() / 5) if Address(address).get("since") else 0
                version = f"{snapshot.version}-{tick}"
                page = None if version == known else site.page_at(snapshot, address)
                is_quiet = time.time() - snapshot.end / 1e9 > _QUIET_AFTER
                quiet = wording.clock(snapshot.end) if snapshot.end and is_quiet else ""
        except (OSError, sqlite3.Error) as error:
            self._reply(HTTPStatus.INTERNAL_SERVER_ERROR, f"Can't read the recording: {error}")
            return
        if page is None:
            self._reply(HTTPStatus.NO_CONTENT, "", Quiet=quiet)
        else:
            self._reply(HTTPStatus.OK, as_html(page), "text/html", Version=version, Quiet=quiet)

    def _reply(self, status: HTTPStatus, text: str, kind: str = "text/plain", **more: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        described = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (described | _HEADERS | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
