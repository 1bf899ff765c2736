from anthropic import Anthropic, beta_tool

client = Anthropic()


def run(function, prompt):
    asked = {
        "model": "scripted",
        "max_tokens": 9,
        "messages": [{"role": "user", "content": prompt}],
    }
    client.beta.messages.tool_runner(tools=[beta_tool(function)], **asked).until_done()
