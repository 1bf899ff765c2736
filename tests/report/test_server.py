"""Whom `otelhooks view` answers."""

import http.client
import os
import socket
from urllib.parse import quote, urlsplit

from tests.support.programs import ROOT
from tests.support.viewing import viewing

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"


def get(url, path="", method="GET", **headers):
    """A path that starts with a slash takes the place of the secret."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, path if path.startswith("/") else parts.path + path, None, headers)
    reply = connection.getresponse()
    found = reply.status, reply.read().decode()
    connection.close()
    return found


def test_the_server_answers_only_its_own_page(programs):
    with viewing(programs, RECORDED) as url:
        host = urlsplit(url).netloc
        assert host.startswith("127.0.0.1:")
        for headers in ({}, {"Origin": f"http://{host}"}, {"Host": "localhost:9000"}):
            status, text = get(url, "page", **headers)
            assert status == 200 and "notify_owner" in text
        refused = [
            *(
                get(url, path)
                for path in ("/", "/page", "/wrong/page", f"{urlsplit(url).path[:-2]}/")
            ),
            *(
                get(url, "page", Host=name)
                for name in ("example.test", "127.0.0.1.example.test", "")
            ),
            *(
                get(url, "page", Origin=o)
                for o in ("http://example.test", "null", "http://127.0.0.1:1")
            ),
        ]
        assert {status for status, _ in refused} == {403}
        assert get(url, "../../a.jsonl")[0] == 404
        assert get(url, "page", method="POST")[0] == 501


def test_a_wrong_address_gets_a_page_that_says_why(programs):
    wrong = {
        "/nowhere": "no page at",
        "/run?id=<b>": "No run has the id &#x27;&lt;b&gt;&#x27;",
        "/trace": "No trace has the id",
        "/calls?kind=x": "no such kind",
        "/?since=soon": "Give a time such as",
        "/?since=9999-12-31": "No program was recorded",
        "/calls?kind=hook&rows=-1&order=x&prompt_size=y&name=%00%ff": "No subscriber calls here",
    }
    with viewing(programs, RECORDED) as url:
        for address, says in wrong.items():
            assert says in get(url, f"page?at={quote(address)}")[1], address


def test_a_port_in_use_gets_one_line(programs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = programs.otelhooks("view", RECORDED, "--port", port, status=2)
    assert result.stderr == f"otelhooks: can't serve on port {port}: Address already in use\n"


def test_view_opens_the_users_browser(programs):
    os.mkfifo(opened := programs.folder / "opened")
    browser = programs.folder / programs.write(f'#!/bin/sh\necho "$1" > {opened}', "browser")
    browser.chmod(0o700)
    programs.env["BROWSER"] = str(browser)
    with viewing(programs, RECORDED, "--port", "0") as url:
        assert opened.read_text() == f"{url}\n"
