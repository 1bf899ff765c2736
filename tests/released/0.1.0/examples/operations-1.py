from otelhooks import add_hook, operation, tool


@tool
def search(query, limit=10):
    return f"{limit} results for {query}"


add_hook("before_tool", lambda call: call.tool_input.update(limit=3))
add_hook("*", lambda event: print(event.event_name), observe=True)

with operation("agent", name="researcher", prompt="otters") as run:
    run.set(response=search(run.data.prompt))
print(run.data.response)
