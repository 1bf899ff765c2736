"""The document around the pages, with its style and script inside it."""

import base64
import hashlib
import json
import re
from html import escape
from importlib.resources import files
from string import Template

from otelhooks.report.pages.site import TABS


def document(name: str, saved: dict[str, object] | None = None) -> str:
    """It asks the server for its pages, unless they are `saved` in it."""
    script, style, frame = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("js", "css", "html")
    )
    return Template(frame).substitute(
        name=escape(name),
        tabs="".join(f'<a href="#{path}">{title}</a>' for path, (title, _) in TABS.items()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        connect="'self'" if saved is None else "'none'",
        style=style,
        # Only these two could end the element that it is in, or hide that element's end.
        saved=re.sub(
            "<(?=/script|!)", r"\\u003c", json.dumps(saved, ensure_ascii=False), flags=re.I
        ),
    )
