"""Real backends, each on free loopback ports."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.programs import packages


def program(path):
    return f"{packages('backends')}/{path}"


def addresses(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{free.getsockname()[1]}" for free in held]


def call(address, path, body=None, **query):
    data = None if body is None else json.dumps(body).encode()
    url = f"http://{address}{path}?{urlencode(query)}"
    request = Request(url, data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return json.loads(response.read() or "null")


def until(condition, timeout=60):
    """Other people's servers give no sign but their answers."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.1)
    raise TimeoutError(condition)


@contextmanager
def running(command, listens, env=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=env or {}, **quiet) as process:
        try:
            for address in listens:
                host, port = address.split(":")
                until(lambda at=(host, port): not socket.create_connection(at).close())
            yield
        finally:
            process.kill()


@contextmanager
def rotel(forward_to):
    """A third party's OTLP collector. Yields its endpoint for each protocol."""
    grpc, http = addresses(2)
    command = [program("python/rotel/rotel-agent"), "start", "--exporter", "otlp"]
    command += ["--otlp-grpc-endpoint", grpc, "--otlp-http-endpoint", http]
    command += ["--otlp-exporter-protocol", "http", "--otlp-exporter-endpoint", forward_to]
    with running(command, [grpc, http]):
        yield {"grpc": f"http://{grpc}", "http/protobuf": f"http://{http}"}


_JAEGER_PORTS = [
    *("query.http-server.", "collector.zipkin.", "collector.grpc-server.", "query.grpc-server."),
    *("collector.http-server.", "admin.http.", "http-server.", "processor.jaeger-binary.server-"),
    *("processor.jaeger-compact.server-", "processor.zipkin-compact.server-"),
]


@contextmanager
def jaeger(spans):
    """Yields the address of its UI and API. This release predates OTLP, so it is fed Zipkin."""
    ui, zipkin, grpc, *_ = ports = addresses(len(_JAEGER_PORTS))
    flags = [f"--{name}host-port={port}" for name, port in zip(_JAEGER_PORTS, ports, strict=True)]
    command = [program("conda/bin/jaeger-all-in-one"), *flags, f"--reporter.grpc.host-port={grpc}"]
    with running(command, [ui, zipkin], env={"JAEGER_DISABLED": "true"}):
        call(zipkin, "/api/v2/spans", [*map(_as_zipkin, spans)])
        yield ui


def _as_zipkin(span):
    def texts(attributes):
        return {key: v if isinstance(v, str) else json.dumps(v) for key, v in attributes.items()}

    return {
        "traceId": span.trace_id.hex(),
        "id": span.id.hex(),
        "name": span.name,
        **({"parentId": span.parent.hex()} if span.parent else {}),
        "timestamp": span.start // 1000,
        "duration": max((span.end - span.start) // 1000, 1),
        "localEndpoint": {"serviceName": span.resource["service.name"]},
        "tags": texts({**span.attributes, **({"error": True} if span.failed else {})}),
        "annotations": [
            {
                "timestamp": e.at // 1000,
                "value": json.dumps({"event": e.name, **texts(e.attributes)}),
            }
            for e in span.events
        ],
    }


@contextmanager
def prometheus(folder, target, rules):
    """Yields a function that runs a query. This release has no OTLP receiver, so it scrapes."""
    (address,) = addresses(1)
    scraped = {"targets": [target], "labels": {"service_name": "traffic"}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": "traffic", "static_configs": [scraped]}],
        "rule_files": [str(rules)],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    command = [program("debian/usr/bin/prometheus"), f"--config.file={folder}/prometheus.yaml"]
    command += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
    with running(command, [address]):
        yield lambda query: call(address, "/api/v1/query", query=query)["data"]["result"]
