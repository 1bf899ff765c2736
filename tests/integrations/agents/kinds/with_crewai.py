import asyncio

from cases import asked, censor, deny, hook, raises, ran, rewrite, run_all, same, use
from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.flow import Flow
from crewai.hooks import register_before_tool_call_hook
from crewai.tools import BaseTool
from pydantic import BaseModel

import otelhooks

register_before_tool_call_hook(lambda context: context.tool_input.get("amount") != 13)


class Amount(BaseModel):
    amount: int


class Pay(BaseTool):
    name: str = "pay"
    description: str = "Pay."
    args_schema: type[BaseModel] = Amount

    def _run(self, amount, dry_run=False):
        return ran.append((amount, dry_run)) or "SECRET"


def agent(tool):
    model = LLM(model="scripted", provider="openai")
    return Agent(role="a", goal="b", backstory="c", llm=model, tools=[tool])


def test_a_default_that_only_the_signature_has_is_seen_and_can_be_rewritten():
    rewrite(dry_run=True)
    agent(Pay()).kickoff(use("pay", amount="5"))
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": False})], [(5, True)]))


def test_a_tool_that_calls_itself_is_asked_about_each_time():
    class Halve(Pay):
        def _run(self, amount):
            return ran.append(amount) or (self.run(amount=amount // 2) if amount > 1 else "done")

    agent(Halve()).kickoff(use("pay", amount=2))
    same((asked, ran), ([("pay", {"amount": 2}), ("pay", {"amount": 1})], [2, 1]))


async def test_an_async_guard_runs_on_the_callers_loop():
    async def guard(_):
        ran.append(asyncio.get_running_loop())

    hook("before_tool", guard)
    await agent(Pay()).kickoff_async(use("pay", amount=5))
    same(ran, [asyncio.get_running_loop(), (5, False)])


def test_a_cached_result_is_withheld_too():
    censor()
    payer = agent(Pay(cache_function=lambda *_: True))
    tasks = [
        Task(description=use("pay", amount=5), expected_output="e", agent=payer, context=[])
        for _ in "ab"
    ]
    done = Crew(agents=[payer], tasks=tasks, cache=True).kickoff()
    same((["was withheld" in each.raw for each in done.tasks_output], len(ran)), ([True] * 2, 1))


def test_a_refusal_is_not_taken_for_the_answer():
    deny()
    answer = agent(Pay(result_as_answer=True)).kickoff(use("pay", amount=5))
    same(answer.raw, "Result: The call of pay was denied: no")


def test_a_call_that_crewai_answers_itself_raises_no_alarm():
    assert "blocked by hook" in agent(Pay()).kickoff(use("pay", amount=13)).raw
    assert "validation failed" in agent(Pay()).kickoff(use("pay", amount="lots")).raw
    same((asked, ran), ([], []))


def test_a_denial_that_a_model_wraps_reaches_the_caller_as_itself():
    class Wrapping(BaseLLM):
        def call(self, messages):
            try:
                return LLM(model="scripted", provider="openai").call(messages)
            except Exception as error:
                raise RuntimeError("unexpected") from error

    deny("after_llm")
    with raises(otelhooks.HookDenied):
        Wrapping(model="own").call("hello")


def test_a_denial_ends_a_flow_at_its_tool_action():
    deny()
    action = {"call": "tool", "ref": "__main__:Pay", "with": {"amount": "5"}}
    flow = {
        "schema": "crewai.flow/v1",
        "name": "f",
        "methods": {"m": {"do": action, "start": True}},
    }
    with raises(otelhooks.HookDenied):
        Flow.from_declaration(contents=flow).kickoff()
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": False})], []))


run_all(globals())
