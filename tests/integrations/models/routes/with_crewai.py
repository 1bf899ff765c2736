from crewai import LLM, Agent, Crew, Task
from harness import play, route


def routes(name, can="", **options):
    models = {
        s: LLM(model="scripted", provider="openai", stream=s, **options) for s in (False, True)
    }
    route(f"sync {name}", lambda a: models[a.stream].call(a.said), str, str, can=can)
    route(f"async {name}", lambda a: models[a.stream].acall(a.said), str, str, can=can)
    return models[False]


def crew(ask):
    agent = Agent(role="agent", goal="Answer", backstory="None", llm=model)
    task = Task(description=ask.prompt, expected_output="A line", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff().raw


model = routes("chat", "retry")
routes("responses", api="responses")
route("crew", crew, str.strip)
play()
