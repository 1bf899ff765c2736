import inspect

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import create_model

model = ChatOpenAI(model="scripted")


def run(function, prompt):
    """The schema that LangChain makes from a signature has no aliases, so we make one for those."""
    fields = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(function).parameters.items()
    }
    schema = create_model("Arguments", **fields) if "Alias" in str(fields) else None
    create_agent(model, [tool(function, args_schema=schema)]).invoke({"messages": prompt})
