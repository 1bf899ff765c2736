"""Leaves three streams after one event. It reads one on, drops one, and one then breaks."""

import openai

import otelhooks as oh

oh.add_hook("after_llm", lambda answer: print(answer.response))


def opened(prompt="say one two three"):
    said = [{"role": "user", "content": prompt}]
    chat = openai.OpenAI().chat.completions
    stream = chat.create(model="scripted", messages=said, stream=True)
    for _ in stream:
        break
    return stream


list(opened())
opened()

broken = opened("falter half way")
try:
    list(broken)
except Exception:
    print("broke")
