import re

from tests.support.programs import ROOT


def test_one_policy_guards_two_frameworks_as_the_manual_shows(programs):
    shown = r"otelhooks run --hooks (\S+) (\S+)\n```\n```console\n(.*?)```"
    policy, app, output = re.search(
        shown, (ROOT / "docs/how-to/guards.md").read_text(), re.S
    ).groups()
    programs.use("agents")
    done = programs.otelhooks("run", "--hooks", ROOT / policy, ROOT / app)
    assert done.stdout == output
    assert re.search(r"0 +2 +policy.stricter_limit .*\(dry run\)", done.stderr)
