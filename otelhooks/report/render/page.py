"""The report as one self-contained page."""

import base64
import hashlib
import json
import os
from importlib.resources import files
from string import Template

from otelhooks.report.reader import Json
from otelhooks.report.render.terminal import headline


def page(report: Json, traces: list[Json], timelines: list[Json]) -> str:
    findings = [
        headline(row) if row["slow"] or row["cause"] else "" for row in report["subscribers"]
    ]
    data = {**report, "findings": findings, "traces": traces, "timelines": timelines}
    script, style, frame = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("js", "css", "html")
    )
    return Template(frame).substitute(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        # With no "<" in it, recorded text can't end the element that it is in.
        data=json.dumps({**data, "here": os.getcwd() + os.sep}).replace("<", "\\u003c"),
    )
