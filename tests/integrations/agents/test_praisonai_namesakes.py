"""Our classes, given to PraisonAI by a program that has changed only some of its imports.

Each program runs under plain Python, and never subscribes to our default registry.
"""

import textwrap

import pytest

from otelhooks import decide
from tests.support.programs import QUICK_EXIT

OURS = "from otelhooks import HookRegistry, HookResult"
THEIRS = "from praisonaiagents import Agent, HooksConfig, hooks"
AGENT = """
    import sys
    sys.modules["litellm"] = None  # It is optional, and takes seconds to import.

    def pay(amount: int) -> str:
        '''Send money.'''
        return f"paid {amount}"

    def call(amount, **options):
        agent = Agent(name="a", instructions="x", llm="scripted", tools=[pay], **options)
        print(agent.execute_tool("pay", {"amount": amount}))
"""


@pytest.fixture
def run(programs, model):
    def run(source, imports=(OURS, THEIRS)):
        parts = (*imports, AGENT, source, QUICK_EXIT)
        return programs.python("\n".join(map(textwrap.dedent, parts)))

    return run


@pytest.mark.parametrize(
    ("imports", "kind"), [((OURS, THEIRS), "def"), ((THEIRS, OURS), "async def")]
)
def test_its_subscriber_can_answer_with_our_result(run, imports, kind):
    source = f"""
        answers = [HookResult.allow(), HookResult.deny("no"), HookResult.ask("Sure?")]

        @hooks.get_default_registry().on(hooks.HookEvent.BEFORE_TOOL)
        {kind} guard(call):
            return answers[call.tool_input["amount"]]

        call(0), call(1), call(2)
    """
    allowed, denied, asked = run(source, imports).stdout.splitlines()
    assert allowed == "paid 0"
    assert "blocked" in denied and "blocked" in asked


def test_our_ask_from_its_subscriber_denies_while_that_is_timed(run, receiver):
    source = f"""
        import os, otelhooks
        os.environ.update({receiver.env!r})
        otelhooks.configure()

        @hooks.get_default_registry().on(hooks.HookEvent.BEFORE_TOOL)
        def guard(call):
            return HookResult.ask("Sure?")

        call(1)
    """
    assert "blocked" in run(source).stdout
    assert receiver.span("hook ").outcome == "deny"


def test_its_plugin_can_answer_with_our_result(run):
    source = """
        from praisonaiagents.plugins import Plugin, PluginInfo, PluginManager

        class Limit(Plugin):
            info = PluginInfo(name="limit")

            def before_tool(self, tool_name, args):
                return HookResult.deny("no") if args["amount"] > 1 else None

        manager = PluginManager()
        manager.register(Limit()), manager.enable("limit"), manager.wire_into_hook_registry()
        call(1), call(2)
    """
    allowed, denied = run(source).stdout.splitlines()
    assert allowed == "paid 1" and "blocked" in denied


@pytest.mark.parametrize("given", ["registry", "[registry]", "HooksConfig(registry=registry)"])
def test_an_agent_that_is_given_our_registry_says_once_that_it_is_not_asked(run, given):
    source = f"""
        registry = HookRegistry()
        registry.on("before_tool")(lambda call: False)
        call(1, hooks={given}), call(2, hooks={given})
    """
    assert run(source).stderr.count("PraisonAI ignores an otelhooks.HookRegistry") == 1


def test_its_result_from_our_guard_denies(registry):
    from praisonaiagents.hooks import HookResult

    registry.on("before_tool")(lambda call: HookResult.allow())
    assert isinstance(decide("before_tool", registry=registry).error, TypeError)
