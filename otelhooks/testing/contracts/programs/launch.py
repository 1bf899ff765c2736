"""launch.py DRIVER OPTIONS [VARIANT]: plays `scenario.py` on a driver, and writes `seen.json`."""

import importlib
import ipaddress
import json
import sys
from pathlib import Path
from typing import Any

_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


def refuse_other_hosts(event: str, args: tuple[Any, ...]) -> None:
    """An audit hook, which stops a connection or a look-up before it is made."""
    if event in _LOOKUPS:
        host = args[0]
    elif event in _SENDS and isinstance(args[1], tuple):  # Any other address is a local file.
        host = args[1][0]
    else:
        return
    if not is_loopback(host.decode() if isinstance(host, bytes) else host):
        raise PermissionError(f"A contract suite may reach only loopback, not {host}")


def is_loopback(host: str | None) -> bool:
    if host is None or host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def main() -> None:
    sys.addaudithook(refuse_other_hosts)
    driver, options, result = (
        Path(sys.argv[1]),
        json.loads(sys.argv[2]),
        Path("seen.json").resolve(),
    )
    sys.argv[:3] = [str(driver)]
    sys.path.insert(1, str(driver.parent))
    scenario = importlib.import_module("scenario")
    # A driver's import finds this copy, so a run without otelhooks imports none of the package.
    sys.modules["otelhooks.testing.scenario"] = scenario
    result.write_text(json.dumps(scenario.play(importlib.import_module(driver.stem), **options)))


if __name__ == "__main__":
    main()
