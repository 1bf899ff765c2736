"""Given to `--hooks`. No other part of the service imports otelhooks."""

from otelhooks import HookResult, add_hook


@add_hook("before_tool", matcher="refund", name="limit_refunds")
def limit_refunds(call):
    if call.tool_input["amount"] > 100:
        return HookResult.deny("a refund over 100 needs a person")
    return None


@add_hook("kanban_task_done", name="thank_customer")
def thank_customer(event):
    pass


@add_hook("job_completed", observe=True, name="audit")
def audit(event):
    pass
