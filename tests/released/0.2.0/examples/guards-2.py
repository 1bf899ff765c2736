from otelhooks import add_hook, decide

add_hook("before_tool", lambda call: False, dry_run=True)
print(decide("before_tool", {"tool_name": "refund"}).decision)
