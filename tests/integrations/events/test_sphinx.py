"""Real builds. `test_contract.py` has what Sphinx shares with other event systems."""

import pytest

PAGES = 8  # Sphinx forks only for more than five.
CONF = """
    import time
    from sphinx.errors import NoUri

    extensions = ["sphinx.ext.todo"]

    def on_read(app, name, source):
        if name == "page3":
            time.sleep(0.3)

    def on_missing(app, env, node, content):
        raise NoUri

    def setup(app):
        app.connect("source-read", on_read)
        app.connect("missing-reference", on_missing)
"""


@pytest.fixture
def build(programs):
    programs.use("web")
    programs.write(".. toctree::\n   :glob:\n\n   page*\n\n:py:func:`lost`", "docs/index.rst")
    for number in range(1, PAGES):
        programs.write("Title\n=====\n", f"docs/page{number}.rst")

    def run(conf, *options, env=None):
        programs.write(conf, "docs/conf.py")
        return programs.otelhooks("run", "-m", "sphinx", "-q", *options, "docs", "out", env=env)

    return run


def test_a_project_that_chose_no_extension_has_nothing_to_time(build):
    assert "0 events, 0 subscriber calls" in build("").stderr


def test_a_parallel_build_counts_each_call_in_each_process_once(build, receiver):
    build(CONF, "-j", "2", env={**receiver.env, "OTELHOOKS_CAPTURE": "none"})
    assert receiver.count("otelhooks.events", {"otelhooks.event": "sphinx.source-read"}) == PAGES
    points = receiver.points("otelhooks.handler.duration")
    assert {point.labels["otelhooks.outcome"] for point in points} == {"allow"}
    names = {point.labels["otelhooks.subscriber"].rpartition(".")[2] for point in points}
    assert names == {"on_read", "on_missing", "TodoListProcessor"}


def test_the_summary_names_a_listener_that_was_slow_in_a_forked_reader(build):
    summary = build(CONF, "-j", "2").stderr
    assert f"1 of {PAGES}" in summary
    assert " conf.on_read " in summary and "docs/conf.py:9 in on_read" in summary
