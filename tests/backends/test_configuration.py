"""What can be checked of the containers without running them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.backends import servers
from tests.support.programs import ROOT

PIPELINED = ["jaeger/jaeger", "grafana/collector", "fleet/agent", "fleet/gateway"]
BADGER_KEY_BYTES = 65_000
OWN_VALUE_BYTES = 8192 * 4


def load(name):
    return yaml.safe_load((ROOT / "collector" / f"{name}.yaml").read_text())


def seconds(duration):
    return int(duration[:-1]) * {"s": 1, "m": 60, "h": 3600}[duration[-1]]


@pytest.mark.parametrize("name", ["jaeger", "grafana"])
def test_compose_files_are_valid_pinned_local_and_complete(programs, name):
    file = ROOT / "collector" / name / "compose.yaml"
    compose = [servers.program("conda/bin/docker-compose"), "-f", file]
    config = json.loads(programs.command(*compose, "config", "--format", "json").stdout)
    for service in config["services"].values():
        assert re.search(r":\d+\.\d+\.\d+$", service["image"])
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        mounts = service["volumes"]
        assert all(Path(m["source"]).exists() for m in mounts if m["type"] == "bind")
        assert any(mount["type"] == "volume" for mount in mounts)


@pytest.mark.parametrize("name", PIPELINED)
def test_pipelines_use_exactly_the_components_that_are_defined(name):
    config = load(name)
    pipelines = config["service"]["pipelines"].values()
    for kind in ("receivers", "processors", "exporters"):
        assert {part for p in pipelines for part in p.get(kind, ())} == set(config.get(kind, ()))
    assert set(config["service"]["extensions"]) == set(config["extensions"])


@pytest.mark.parametrize("name", PIPELINED[1:])
def test_every_collector_limits_its_memory_and_queues_on_disk(name):
    config = load(name)
    assert {p["processors"][0] for p in config["service"]["pipelines"].values()} == {
        "memory_limiter"
    }
    for key, exporter in config["exporters"].items():
        assert exporter["sending_queue"]["storage"] == "file_storage"
        if key != "otlp_grpc/jaeger":
            assert exporter["retry_on_failure"]["max_elapsed_time"] == "0s"


def test_one_failing_gateway_never_makes_the_agent_resend_a_whole_batch():
    balancer = load("fleet/agent")["exporters"]["load_balancing"]
    each = balancer["protocol"]["otlp"]
    queue, retry = each["sending_queue"], each["retry_on_failure"]
    # Each of these is a way for one gateway's error to reach the outer retry.
    assert queue["enabled"]
    assert queue["block_on_overflow"]
    assert not queue.get("wait_for_result")
    assert seconds(balancer["timeout"]) > 100 * seconds(retry["max_elapsed_time"])


def test_the_agent_outlasts_an_outage_without_waiting_for_ever_on_one_gateway():
    balancer = load("fleet/agent")["exporters"]["load_balancing"]
    each = balancer["protocol"]["otlp"]
    assert each["retry_on_failure"]["enabled"]
    assert seconds(each["retry_on_failure"]["max_elapsed_time"]) > 0
    assert "storage" not in each["sending_queue"]
    # Unlike other exporters, this one has both off unless told.
    assert balancer["retry_on_failure"]["enabled"]
    assert balancer["sending_queue"]["enabled"]


def test_jaeger_never_asks_a_sender_to_retry_a_span_that_badger_refuses():
    exporter = load("jaeger/jaeger")["exporters"]["jaeger_storage_exporter"]
    queue = exporter["queue"]
    assert queue["enabled"]
    assert not queue.get("wait_for_result")
    assert "retry_on_failure" not in exporter
    # Jaeger gives this queue no defaults.
    assert queue["sizer"] == "requests"
    assert min(queue["queue_size"], queue["num_consumers"]) > 0


def test_values_are_cut_to_fit_badger_and_otelhooks_own_are_left_whole():
    config = load("grafana/collector")
    for pipeline in config["service"]["pipelines"].values():
        to_jaeger = "otlp_grpc/jaeger" in pipeline["exporters"]
        assert ("transform/fit_jaeger" in pipeline["processors"]) == to_jaeger
    limits = {
        (group["context"], cut[1]): int(cut[2])
        for group in config["processors"]["transform/fit_jaeger"]["trace_statements"]
        for statement in group["statements"]
        if (cut := re.fullmatch(r"truncate_all\((\S+), (\d+)\)", statement))
    }
    assert set(limits) == {
        ("resource", "resource.attributes"),
        ("span", "span.attributes"),
        ("span", "span.cache"),
        ("spanevent", "spanevent.attributes"),
    }
    # The service's name and the tag's name are part of the key too.
    assert all(OWN_VALUE_BYTES <= limit <= BADGER_KEY_BYTES - 1000 for limit in limits.values())


def test_the_collector_gives_up_on_a_request_that_jaeger_keeps_refusing():
    retry = load("grafana/collector")["exporters"]["otlp_grpc/jaeger"]["retry_on_failure"]
    assert 0 < seconds(retry["max_elapsed_time"]) <= 600
