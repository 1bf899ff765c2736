import re

import pytest

from tests.support.receiver import Receiver

OTHERS = {"OTELHOOKS_DISABLE": "praisonai,amrita,celery,rq"}


def rows(result):
    lines = (line.strip() for line in result.stdout.splitlines() if line.startswith("  "))
    return {name: rest for name, *rest in (re.split(r"\s{2,}", line) for line in lines)}


def test_settings_integrations_and_rules(programs):
    programs.write("class Board:\n def get_task(s, id): ...\n def move_task(s, id): ...", "shop.py")
    programs.write('slow_ms = 5\nkanban = ["shop:Board", "shop:Bored", "gone:X"]', "otelhooks.toml")
    found = rows(programs.otelhooks("doctor", env=OTHERS, status=1))
    assert found["slow_ms"] == ["5", str(programs.folder / "otelhooks.toml")]
    assert found["disable"][1] == "OTELHOOKS_DISABLE"
    assert found["events"] == ["auto", "default"]
    assert found["apscheduler"] == ["applied", "apscheduler 3.11.4"]
    assert found["hermes"] == ["pending", "not installed"]
    assert found["rq"][0] == "disabled"
    assert [found[target][0] for target in ("shop:Board", "shop:Bored", "gone:X")] == [
        *["applied", "missing", "missing"]
    ]
    assert found["os._exit, os.execv, os.execve"][0] == "with telemetry"
    assert "No module named 'gone'" in found["gone:X"][1]
    assert rows(programs.otelhooks("doctor", "--no-import"))["gone:X"][0] == "pending"


@pytest.mark.parametrize(
    ("takes", "statuses", "status"),
    [
        (["traces", "logs", "metrics"], ["accepted"] * 3, 0),
        (["traces"], ["accepted", "refused", "refused"], 0),
        (["logs"], ["failed", "accepted", "refused"], 1),
    ],
)
def test_each_signal_is_tried(programs, protocol, takes, statuses, status):
    with Receiver(protocol, takes) as receiver:
        found = rows(programs.otelhooks("doctor", "--no-import", env=receiver.env, status=status))
    assert [found[signal][0] for signal in ("traces", "logs", "metrics")] == statuses


def test_the_summary_names_subscriptions_that_never_fired(programs):
    summary = programs.run("""
        import otelhooks
        otelhooks.add_hook("deploy.done", print, name="misspelt")
        otelhooks.add_hook("deploy.finished", id, name="heard")
        otelhooks.fire_hook("deploy.finished")
    """).stderr
    assert summary.endswith("subscriber that never fired\n  deploy.done  misspelt\n")
