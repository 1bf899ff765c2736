"""One policy for agents of any framework: `otelhooks run --hooks examples/policy.py app.py`."""

from otelhooks import HookResult, add_hook


@add_hook("before_tool", matcher="refund")
def limit_refunds(call):
    if call.tool_input["amount"] > 100:
        return HookResult.deny("a refund over 100 needs a person")
    return None


@add_hook("before_tool", matcher="refund", dry_run=True)
def stricter_limit(call):
    """On trial: the summary shows what it would have denied."""
    return call.tool_input["amount"] <= 20
