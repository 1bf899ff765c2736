"""The ways back to the old behaviour that the changelog gives for 0.2.0."""

import re
import tomllib

from otelhooks.loading import catalogue
from tests.support.programs import ROOT

STEPS = (ROOT / "CHANGELOG.md").read_text().partition("\n## 0.2.0\n")[2]
(OLD_REACH,) = re.findall(r"^```toml\n(.*?)^```", STEPS, re.M | re.S)


def test_the_list_to_disable_names_only_integrations():
    listed = set(tomllib.loads(OLD_REACH)["disable"])
    assert listed and listed <= {entry.name for entry in (*catalogue.entries(), catalogue.HTTP)}


def test_with_that_list_a_guard_is_not_asked_in_the_new_frameworks_or_clients(programs):
    programs.use("agents")
    programs.write(
        """
        from otelhooks import add_hook
        add_hook("before_*", lambda call: print("asked", call.event_name))
        """,
        "policy.py",
    )
    command = ("run", "--hooks", "policy.py", ROOT / "examples/two_frameworks.py")

    def asked():
        return set(re.findall(r"asked (\w+)", programs.otelhooks(*command).stdout))

    assert asked() == {"before_agent", "before_llm", "before_tool"}
    programs.write(OLD_REACH, "otelhooks.toml")
    assert asked() == set()
