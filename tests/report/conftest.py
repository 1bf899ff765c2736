import json

import pytest


@pytest.fixture
def report(programs):
    def run(folder="out"):
        return json.loads(programs.otelhooks("report", folder, "--json").stdout)

    return run
