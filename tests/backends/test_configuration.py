"""What can be checked of the containers without running them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.backends import servers
from tests.support.programs import ROOT

PIPELINED = ["jaeger/jaeger", "grafana/collector", "fleet/agent", "fleet/gateway"]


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
    config = yaml.safe_load((ROOT / "collector" / f"{name}.yaml").read_text())
    pipelines = config["service"]["pipelines"].values()
    for kind in ("receivers", "processors", "exporters"):
        assert {part for p in pipelines for part in p.get(kind, ())} == set(config.get(kind, ()))
    assert set(config["service"]["extensions"]) == set(config["extensions"])


@pytest.mark.parametrize("name", PIPELINED[1:])
def test_every_collector_limits_its_memory_and_queues_on_disk(name):
    config = yaml.safe_load((ROOT / "collector" / f"{name}.yaml").read_text())
    assert {p["processors"][0] for p in config["service"]["pipelines"].values()} == {
        "memory_limiter"
    }
    for exporter in config["exporters"].values():
        assert exporter["sending_queue"]["storage"] == "file_storage"
        assert exporter["retry_on_failure"]["max_elapsed_time"] == "0s"
