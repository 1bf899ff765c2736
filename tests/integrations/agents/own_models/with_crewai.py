from functools import partial

from check import check
from crewai import LLM, Agent, Crew, Task

MODELS = {
    "openai": {"provider": "openai"},
    "streamed": {"provider": "openai", "stream": True},
    "responses": {"provider": "openai", "api": "responses"},
}


def ask(method, options, prompt):
    agent = Agent(role="a", goal="b", backstory="c", llm=LLM(**{"model": "scripted", **options}))
    task = Task(description=prompt, expected_output="e", agent=agent)
    return getattr(Crew(agents=[agent], tasks=[task]), method)()


METHODS = ("kickoff", "akickoff")
check({f"{name} {m}": partial(ask, m, each) for name, each in MODELS.items() for m in METHODS})
