from otelhooks import BeforeToolInput, HookResult, add_hook, decide, set_approver


@add_hook("before_tool", matcher="refund")
def limit_refunds(call: BeforeToolInput) -> HookResult | None:
    call.tool_input["currency"] = "EUR"
    if call.tool_input["amount"] > 100:
        return HookResult.ask("Refund more than 100?")
    return None


call = {"tool_name": "refund", "tool_input": {"amount": 500}}
print(decide("before_tool", call).reason)

set_approver(lambda ask: ask.data.tool_input["amount"] < 1000)
decision = decide("before_tool", call)
print(bool(decision), decision.data.tool_input)
