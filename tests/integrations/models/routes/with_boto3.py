import json

import boto3
from bodies import CLAUDE_ON_BEDROCK, CONVERSE, MESSAGES, TITAN, at
from harness import play, route

client = boto3.client("bedrock-runtime")


def converse(ask):
    if ask.stream:
        return iter(client.converse_stream(**ask.converse())["stream"])
    return client.converse(**ask.converse())


def invoke(ask):
    body = ask._replace(stream=False).messages(None) | {"anthropic_version": "bedrock-2023-05-31"}
    request = {"modelId": CLAUDE_ON_BEDROCK, "body": json.dumps(body)}
    if not ask.stream:
        return json.load(client.invoke_model(**request)["body"])
    events = client.invoke_model_with_response_stream(**request)["body"]
    return (json.loads(event["chunk"]["bytes"]) for event in events)


def embed(ask):
    body = json.dumps({"inputText": ask.prompt})
    return json.load(client.invoke_model(modelId=TITAN, body=body)["body"])


route("converse", converse, *CONVERSE, can="tools retry")
route("invoke", invoke, *MESSAGES, can="tools")
route("embeddings", embed, data=at("embedding"))
play(all_can="cut")
