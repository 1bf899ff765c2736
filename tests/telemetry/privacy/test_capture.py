import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from otelhooks import fire_hook
from tests.support.memory import Memory

DATA = {
    "task_id": "t1",
    "count": 3,
    "region": "eu",
    "long": "x" * 200,
    "title": "Plan the merger",
    "nested": {"a": [1], "apiKey": "k"},
    "password": "hunter2",
}


def exported(data, **settings):
    telemetry = Memory().instrument(**settings)
    fire_hook("a.b", data)
    return telemetry.event("a.b").data


def test_none_exports_only_what_identifies():
    assert exported(DATA, capture="none") == {"task_id": "t1"}


def test_metadata_adds_numbers_and_short_strings():
    assert exported(DATA) == {"task_id": "t1", "count": 3, "region": "eu", "password": "[masked]"}


def test_content_exports_all_but_secrets():
    masked = {"nested": '{"a": [1], "apiKey": "[masked]"}', "password": "[masked]"}
    assert exported(DATA, capture="content") == DATA | masked


def test_capture_fields_opens_single_fields():
    assert exported(DATA, capture="none", capture_fields=["title"]).keys() == {"task_id", "title"}


def test_redact_has_the_last_word():
    def redact(key, value):
        return value.upper() if key == "region" else None

    assert exported(DATA, capture="content", redact=redact) == {"region": "EU"}


def test_when_redact_fails_nothing_gets_past_it():
    assert exported(DATA, redact=lambda *_: 1 / 0) == {}


def test_models_go_as_their_fields_and_other_objects_as_their_type():
    @dataclass
    class Point:
        x: int

    class User(BaseModel):
        name: str
        token: str

    data = exported({"all": [Point(1), User(name="n", token="t"), object()]}, capture="content")
    assert json.loads(data["all"]) == [{"x": 1}, {"name": "n", "token": "[masked]"}, "<object>"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (2**70, str(2**70)),
        (float("nan"), "nan"),
        ("a\udc80", "a?"),
        ("x" * 10**7, "x" * 8191 + "…"),
    ],
    ids=["huge int", "nan", "surrogate", "10 MB"],
)
def test_a_value_that_would_break_the_export_is_repaired(value, expected):
    assert exported({"value": value}, capture="content") == {"value": expected}


@pytest.mark.parametrize(
    ("variable", "capture", "exported"),
    [
        ("EVENT_ONLY", "metadata", {"prompt": "hello"}),
        ("SPAN_AND_EVENT", "none", {"prompt": "hello"}),
        ("SPAN_ONLY", "metadata", {}),
        ("NO_CONTENT", "content", {"title": "a title"}),
    ],
)
def test_the_genai_variable_decides_for_prompts_alone(monkeypatch, variable, capture, exported):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", variable)
    telemetry = Memory().instrument(capture=capture)
    fire_hook("a.b", {"prompt": "hello", "title": "a title"})
    assert telemetry.event("a.b").data == exported


def test_text_named_after_content_stays_in_but_its_numbers_go(telemetry):
    fire_hook("a.b", {"prompt_template": "x", "error_detail": "x", "prompt_tokens": 3})
    assert telemetry.event("a.b").data == {"prompt_tokens": 3}
