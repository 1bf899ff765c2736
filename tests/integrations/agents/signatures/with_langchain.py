from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="scripted")


def run(function, prompt):
    create_agent(model, [function]).invoke({"messages": prompt})
