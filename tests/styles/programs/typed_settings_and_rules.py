import json
from pathlib import Path
from typing import Any

import otelhooks as oh


class Store: ...


names: list[str] = ["title"]
from_a_file: dict[str, Any] = json.loads("{}")

oh.configure(**from_a_file)
oh.configure(capture="content", slow_ms=20, capture_fields=names, disable={"celery"})
oh.configure(out=Path("out"), out_max="500MB", hooks=[Path("a.py"), "b"], enable="logging")
oh.configure(redact=lambda field, value: value, plugins={"a:B": {"url": 1}}, out=None)
oh.configure(kanban=[Store, "a:B", {"table": "tasks", "done": ["shipped"]}], jobs=names)
oh.instrument(None, handler_spans="slow", bus={"target": Store, "call": "gossip"})
oh.patch_kanban(Store, move=("a", "b"), list="tasks", exclusive=True, registry=None)
oh.patch_jobs("a:B", submit="add", error_field="why")
oh.patch_bus(Store(), publish=names)

oh.configure(slow_sm=20)  # type: ignore[call-arg]
oh.configure(capture="everything")  # type: ignore[arg-type]
oh.configure(enable="loging")  # type: ignore[arg-type]
oh.instrument(handler_span="slow")  # type: ignore[call-arg]
oh.instrument(slow_ms=[20])  # type: ignore[arg-type]
oh.configure(kanban=[{"target": Store, "status_feild": "state"}])  # type: ignore[list-item]
oh.configure(kanban={"tabel": "tasks"})  # type: ignore[arg-type]
oh.configure(jobs=[{"submit": "add"}])  # type: ignore[list-item]
oh.patch_kanban(Store, exclusive="yes")  # type: ignore[arg-type]
oh.patch_kanban(Store, submit="add")  # type: ignore[call-arg]
oh.patch_jobs(Store, sumbit="add")  # type: ignore[call-arg]
oh.patch_bus(Store, calls="gossip")  # type: ignore[call-arg]
