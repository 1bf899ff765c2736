"""Disabling one integration never switches off another's guards."""

import pytest

PROGRAM = """
    import otelhooks
    from langchain_openai import ChatOpenAI

    otelhooks.add_hook("before_llm", lambda request: False)
    try:
        ChatOpenAI(model="scripted").invoke("hi")
    except otelhooks.HookDenied:
        print("denied")
"""


@pytest.mark.parametrize(
    ("disabled", "is_guarded"),
    [
        ("openai,http", True),
        ("langchain,http", True),
        ("langchain,openai", True),
        ("langchain,openai,http", False),
    ],
)
def test_a_guard_holds_while_any_integration_on_its_way_is_left(
    programs, model, disabled, is_guarded
):
    programs.use("demo")
    done = programs.run(PROGRAM, env={"OTELHOOKS_DISABLE": disabled})
    assert (done.stdout, len(model.requests)) == (("denied\n", 0) if is_guarded else ("", 1))
