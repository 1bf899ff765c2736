from cases import asked, deny, ran, run_all, same, use
from praisonaiagents import Agent
from praisonaiagents.hooks import wrap_tool_call


def send_mail(to: int, is_draft: bool = False) -> str:
    """Send."""
    return ran.append(to) or "sent"


def agent(**options):
    return Agent(instructions="Send", llm="scripted", tools=[send_mail], **options)


def test_a_name_that_it_mends_is_asked_about_as_mended():
    deny(matcher="send_mail")
    assert "was denied" in agent().chat(use("SendMail", TO="1"))
    same((asked, ran), ([("send_mail", {"to": 1, "is_draft": False})], []))


def test_a_call_that_middleware_answers_raises_no_alarm():
    @wrap_tool_call
    def cache(request, go_on):
        return "cached"

    assert "cached" in agent(hooks=[cache]).chat(use("send_mail", to=1))
    same((asked, ran), ([], []))


run_all(globals())
