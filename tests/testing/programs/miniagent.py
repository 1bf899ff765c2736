"""The made-up framework of docs/how-to/testing-an-integration.md."""

import json

from openai import OpenAI


class Agent:
    def __init__(self, name, url, tools):
        self.name = name
        self.client = OpenAI(base_url=url, api_key="none")
        self.tools = {tool.__name__: tool for tool in tools}

    def run(self, prompt):
        messages = [{"role": "user", "content": prompt}]
        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        while True:
            answer = self.client.chat.completions.create(model="m", messages=messages, tools=tools)
            said = answer.choices[0].message
            if not said.tool_calls:
                return said.content
            messages.append(said.model_dump(exclude_none=True))
            for call in said.tool_calls:
                result = self.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def call_tool(self, name, arguments):
        return self.tools[name](**arguments)
