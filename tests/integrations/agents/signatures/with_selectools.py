from check import sent_in
from selectools import tool

LACKS = ("alias", "enum", "date", "validated", "model")


def run(function, prompt):
    tool(description="Act")(function).execute(sent_in(prompt))
