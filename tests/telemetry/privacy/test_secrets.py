from typing import NamedTuple

import pytest
from pydantic import SecretStr

from otelhooks import add_hook, fire_hook
from otelhooks.kit import ToolCall
from tests.support.memory import Memory

SECRET = """
    password api_key apiKey X-Api-Key token refresh_token client_secret Authorization openai_key
    stripe_key encryption_key ssh_key auth_header db_pass token_value access_tokens GITHUB_TOKEN_2
    session_key Set-Cookie connection_string
"""
HARMLESS = """
    key idempotency_key cache_key author token_type auth_method passed keyword tokenizer s3_key
"""


class Login(NamedTuple):
    user: str
    password: str


def exported(data, **settings):
    telemetry = Memory().instrument(**settings)
    fire_hook("a.b", data)
    return telemetry.event("a.b").data


@pytest.mark.parametrize("capture", ["metadata", "content"])
def test_the_usual_spellings_are_masked_and_their_lookalikes_are_not(capture):
    data = dict.fromkeys([*SECRET.split(), *HARMLESS.split()], "hunter2")
    found = exported(data, capture=capture)
    assert [key for key in data if found[key] == "hunter2"] == HARMLESS.split()


def test_token_counts_stay():
    counts = {"tokens": 1, "max_tokens": 2, "token_count": 3, "time_to_first_token": 0.5}
    usage = {"prompt_tokens_details": {"cached_tokens": 4}, "x-remaining-tokens": "5"}
    found = exported({**counts, "usage": usage}, capture="content")
    assert (
        found.pop("usage")
        == '{"prompt_tokens_details": {"cached_tokens": 4}, "x-remaining-tokens": "5"}'
    )
    assert found == counts


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Login("ann", "hunter2"), '["ann", "[masked]"]'),
        ([("Authorization", "hunter2"), ("a", "b")], '[["Authorization", "[masked]"], ["a", "b"]]'),
        ({"name": "Cookie", "value": "hunter2"}, '{"name": "Cookie", "value": "[masked]"}'),
        (["psql", "--password", "hunter2"], '["psql", "--password", "[masked]"]'),
        ({"tokens": {"github": ["hunter2"]}}, '{"tokens": {"github": ["[masked]"]}}'),
        ("postgres://app:hun@ter2@db/prod", "postgres://app:[masked]@db/prod"),
        ("redis://:hunter2@db", "redis://:[masked]@db"),
        ("see https://hunter2hunter2hunter2@git/repo", "see https://[masked]@git/repo"),
        ("https://x/?api_key=hunter2&max_tokens=5", "https://x/?api_key=[masked]&max_tokens=5"),
        ({"Value": "hunter2", "Name": "DB_PASS"}, '{"Value": "[masked]", "Name": "DB_PASS"}'),
        ("API_KEY=hunter2 run --password='hunter2'", "API_KEY=[masked] run --password='[masked]'"),
        ("/in?next=/cb?token=hunter2&key=hunter2", "/in?next=/cb?token=[masked]&key=[masked]"),
        ("Authorization: Bearer hunter2hunter2", "Authorization: Bearer [masked]"),
        ('{"url":"http://h:80","to":"a@b.c"}', '{"url":"http://h:80","to":"a@b.c"}'),
        ("http://host:8080/@ann?to=a@b.c", "http://host:8080/@ann?to=a@b.c"),
        (OSError("can't reach amqp://a:hunter2@b"), "OSError: can't reach amqp://a:[masked]@b"),
    ],
)
def test_a_secret_is_masked_wherever_its_name_or_its_url_shows_it(value, shown):
    assert exported({"given": value}, capture="content") == {"given": shown}


def test_a_guard_reads_a_secret_argument_that_is_masked_in_captured_content():
    class Call(ToolCall):
        source = "library"

        def fields(self):
            return self.tool("send", self.arguments)

    telemetry, seen = Memory().instrument(capture="content"), []
    add_hook("before_tool", lambda call: seen.append(call.tool_input))
    Call.sync(lambda to: None, None, (), {"to": SecretStr("private")})
    assert seen == [{"to": "private"}]
    assert b"private" not in telemetry.raw()
    assert b"[masked]" in telemetry.raw()
