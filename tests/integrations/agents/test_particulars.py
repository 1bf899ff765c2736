"""What only some frameworks have. `frameworks/` has the programs."""

import pytest

from otelhooks.testing.contracts.agent_runs import named, of_operation, weather


def failures(receiver):
    """Among our own spans."""
    return [s.name for s in receiver.spans() if s.failed and "otelhooks.source" in s.attributes]


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai", "strands"])
def test_a_pause_for_a_person_is_no_error(framework, play, receiver):
    done = play(framework, [("paused", weather("Springfield"))])
    assert done.answers == ["Result: private sun in Oslo"]
    assert done.warnings == []
    assert failures(receiver) == []
    assert receiver.events("on_error") == []
    assert len(receiver.events("after_tool")) == 1


@pytest.mark.parametrize(
    "framework", ["langchain", "openai_agents", "pydantic_ai", "strands", "crewai", "google_adk"]
)
def test_a_model_with_no_client_of_ours_is_counted_and_guarded(framework, play, receiver):
    done = play(framework, [("own_model", "hi"), ("own_model", "unspeakable")], "guarded")
    assert done.answers[0] == "Hello"
    assert "no such request" in done.answers[1]
    assert receiver.tokens() == (7, 3)
    assert receiver.event("after_llm").data["agent_name"] == "own"


@pytest.mark.parametrize("framework", ["strands", "crewai", "claude_agent_sdk"])
def test_a_guard_that_crashed_and_was_ignored_is_flagged(framework, play, receiver):
    done = play(framework, [("run_async", weather("Chernobyl"))])
    (crash,) = named(receiver.spans(), "crashing_hook")
    assert done.ran == [["Chernobyl"]]
    assert crash.attributes["otelhooks.failed_open"] is True
    (warning,) = done.warnings
    assert "crashing_hook" in warning
    assert b"private" not in receiver.raw()


@pytest.mark.parametrize("framework", ["langchain", "openai_agents"])
def test_a_run_that_the_librarys_own_guard_ends_is_no_error(framework, play, model, receiver):
    play(framework, [("run_async", "at midnight")])
    (curfew,) = named(receiver.spans(), "curfew")
    assert curfew.outcome == "deny"
    assert failures(receiver) == []
    assert model.requests == []


def test_after_a_handoff_the_tokens_are_the_other_agents(play, receiver):
    play("openai_agents", [("run_async", "use transfer_to_scout {}")])
    names = [event.data["agent_name"] for event in receiver.events("after_llm")]
    assert names == ["forecaster", "scout"]


def test_a_shell_of_the_openai_agents_sdk_is_guarded(play):
    prompts = [("shell", command) for command in ("Rome", "Mordor", "Area51", "Gotham")]
    done = play("openai_agents", prompts, "guarded")
    assert done.ran == [["Rome"], [], ["Area51"], ["Gotham"]]
    assert done.answers == [
        "private sun in Rome",
        "The call of shell was denied: one does not go there",
        "The result of shell was withheld: that is classified",
        "fog",
    ]


def test_functions_given_to_a_crewai_model_are_guarded(play):
    prompts = [("bare_model", weather(city)) for city in ("Mordor", "Lutetia")]
    done = play("crewai", prompts, "guarded")
    assert done.ran == [[], ["Paris"]]
    assert "one does not go there" in done.answers[0]


def bash(command):
    return ("run_async", f'use Bash {{"command": "{command}"}}')


def test_claudes_own_tools_are_guarded_in_its_process(play, programs):
    commands = ("touch Mordor", "echo Lutetia", "echo Area51", "touch Rome")
    done = play("claude_agent_sdk", list(map(bash, commands)), "guarded")
    assert not (programs.folder / "Mordor").exists()
    assert (programs.folder / "Rome").exists()
    assert len(done.asked) == 4
    assert done.warnings == []
    denied, rewritten, withheld, _ = done.answers
    assert "The call of Bash was denied: one does not go there" in denied
    assert rewritten == "Result: Paris"
    assert "that is classified" in withheld
    assert "Area51" not in withheld


def test_with_no_guard_claudes_own_tools_are_only_heard(play, receiver):
    play("claude_agent_sdk", [bash("echo private"), bash("false"), bash("echo Atlantis")])
    assert [span.failed for span in receiver.spans("execute_tool Bash")] == [False, True]
    assert b"private" not in receiver.raw()


def test_a_resumed_conversation_with_claude_counts_each_token_once(play, model, receiver):
    play("claude_agent_sdk", [("resumed", "Goodbye")])
    assert len(of_operation(receiver.spans(), "invoke_agent")) == 3
    assert receiver.tokens() == model.tokens()


@pytest.mark.parametrize("environment", ["agents", "crewai"], ids=["mcp 2", "mcp 1"])
def test_an_mcp_server_is_guarded_whatever_its_client(play, environment):
    prompts = [("in_a_child", weather("Mordor", "Lutetia", "Area51"))]
    done = play("mcp", prompts, "plain", environment=environment)
    assert done.answers == [
        "Result: The call of weather was denied: one does not go there; private sun in Paris; "
        "The result of weather was withheld: that is classified"
    ]


def test_with_mcp_1_a_server_in_the_clients_process_makes_one_call(play):
    done = play(
        "mcp", [("run_async", weather("Mordor", "Lutetia"))], "guarded", environment="crewai"
    )
    assert done.asked == ["weather Mordor", "weather Lutetia"]
    assert done.ran == [["Paris"]]


def test_a_guard_that_has_lost_its_seam_is_loud_and_the_rest_works(play, receiver):
    moved = """
        import pathlib, shutil, site
        installed = pathlib.Path(site.getsitepackages()[0], "strands")
        for file in shutil.copytree(installed, pathlib.Path("strands")).glob("tools/**/*.py"):
            file.write_text(file.read_text().replace("_run_tool(", "_renamed("))
    """
    done = play("strands", [("run_async", weather("Mordor"))], "guarded", before=moved)
    (warning,) = done.warnings
    assert "it has no _run_tool, so no guard is asked there" in warning
    assert done.ran == [[]]
    assert len(named(receiver.spans(), "slow_hook")) == 1
