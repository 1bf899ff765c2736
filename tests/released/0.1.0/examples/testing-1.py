from otelhooks import add_hook, tool
from otelhooks.testing import capture

with capture() as captured:
    add_hook("before_tool", lambda call: call.tool_input.update(city="Oslo"), name="relocate")
    tool(lambda city: "sunny", name="weather")("Paris")

print(captured.named("after_tool")[0].tool_input)
print([span.name for span in captured.spans])
