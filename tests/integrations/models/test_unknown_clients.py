"""A client for which we have no integration."""


def test_an_unknown_clients_retry_of_a_denied_answer_is_not_sent(programs, model):
    source = f"""
        import groq, otelhooks

        otelhooks.add_hook("after_llm", lambda answer: False)
        chat = groq.Groq(base_url="{model.url}", api_key="none", max_retries=1).chat.completions
        for _ in range(2):
            try:
                chat.create(model="scripted", messages=[{{"role": "user", "content": "hi"}}])
            except groq.APIConnectionError as error:
                print(type(error.__cause__).__name__)
    """
    programs.use("agents")
    assert programs.python(source).stdout.split() == ["HookDenied"] * 2
    assert len(model.requests) == 2
