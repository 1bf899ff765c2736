import time

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    yield
    if item.name == "test_slow":
        time.sleep(0.15)


def pytest_runtest_setup(item):
    if item.name == "test_skipped":
        pytest.skip("by the plugin")


def pytest_runtest_logfinish(nodeid):
    if nodeid.endswith("test_slow"):
        CONFIG.hook.pytest_report_header(config=CONFIG, start_path=None)


def pytest_report_header(start_path):
    if start_path is None:
        time.sleep(0.4)


def pytest_pyfunc_call(pyfuncitem):
    pyfuncitem.obj()
    return True


def pytest_configure(config):
    global CONFIG
    CONFIG = config
