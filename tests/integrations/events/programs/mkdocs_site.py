"""Builds a site of three pages, with one hook."""

from pathlib import Path

from mkdocs.commands.build import build
from mkdocs.config import load_config

Path("docs").mkdir(exist_ok=True)
for name in ("index", "second", "third"):
    Path(f"docs/{name}.md").write_text("# Title")
Path("hooks.py").write_text("def on_page_markdown(markdown, **_): return markdown.upper()")
Path("mkdocs.yml").write_text("{site_name: Shop, plugins: [], hooks: [hooks.py]}")
build(load_config())
print("TITLE" in Path("site/index.html").read_text())
