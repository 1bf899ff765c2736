from crewai import Agent, BaseLLM, Crew, Task
from crewai.flow import Flow, start
from crewai.tools import tool


@tool("weather", result_as_answer=True)
def weather(city: str = "Lutetia") -> str:
    "The weather."
    return str(1 / 0) if city == "Nowhere" else city


class InText(BaseLLM):
    def call(self, messages, *args, **kwargs):
        if len(messages) > 2:
            return "Final Answer: none"
        return f"Thought: so\nAction: weather\nAction Input: {self.model}"


class Forecasts(Flow):
    @start()
    def each(self):
        for given in ("{}", '{"city": "Area51"}', '{"city": "Nowhere"}'):
            about = {"role": "a", "goal": "b", "backstory": "c", "tools": [weather]}
            agent = Agent(llm=InText(model=given), **about)
            task = Task(description="d", expected_output="e", agent=agent)
            answer = Crew(agents=[agent], tasks=[task]).kickoff()
            print(f"\n{answer}\n", end="")  # In one write: its threads print too.


Forecasts(suppress_flow_events=True).kickoff()
