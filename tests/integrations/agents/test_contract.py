"""The contract of `otelhooks.testing`, on each agent framework that is built in."""

from collections import Counter

from otelhooks.testing import AgentContract
from tests.support.model import Model
from tests.support.programs import ENVIRONMENTS, QUIET_LIBRARIES


class BuiltIn(AgentContract):
    python = ENVIRONMENTS / "agents/bin/python"
    env = QUIET_LIBRARIES
    _model_type = Model  # Some frameworks don't use Chat Completions.


class TestLangChain(BuiltIn):
    driver = "frameworks/with_langchain.py"
    source = "langchain"


class TestOpenAIAgents(BuiltIn):
    driver = "frameworks/with_openai_agents.py"
    source = "openai_agents"
    lacks = ("middleware",)


class TestPydanticAI(BuiltIn):
    driver = "frameworks/with_pydantic_ai.py"
    source = "pydantic_ai"


class TestStrands(BuiltIn):
    driver = "frameworks/with_strands.py"
    source = "strands"


class TestCrewAI(BuiltIn):
    driver = "frameworks/with_crewai.py"
    source = "crewai"
    lacks = ("middleware", "prompt rewriting")
    python = ENVIRONMENTS / "crewai/bin/python"


class TestGoogleADK(BuiltIn):
    driver = "frameworks/with_google_adk.py"
    source = "google_adk"
    lacks = ("middleware", "prompt rewriting")


class TestMCP(BuiltIn):
    driver = "frameworks/with_mcp.py"
    source = "mcp"
    lacks = ("sync", "streaming", "runs")


class TestClaudeAgentSDK(BuiltIn):
    driver = "frameworks/with_claude_agent_sdk.py"
    source = "claude_agent_sdk"
    lacks = ("sync", "middleware", "agent names", "request guards")

    def test_every_request_is_of_the_agent_claude(self, watched):
        requests = watched.telemetry.events("after_llm")
        by_agent = Counter(event.data["agent_name"] for event in requests)
        assert by_agent == {"claude": watched.request_count}
