import json

import httpx2
import pytest

from tests.support.model import Model


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def answered():
    """Posts a body, and gives the response. The model answers with these pieces of bytes."""

    def post(path, body, pieces, content_type="text/event-stream", encoding=""):
        def answer(request):
            post.arrived.append(json.loads(request.content))
            headers = {"content-type": content_type, "content-encoding": encoding}
            return httpx2.Response(200, headers=headers, content=iter(pieces))

        client = httpx2.Client(transport=httpx2.MockTransport(answer), base_url="http://127.0.0.1")
        return client.send(client.build_request("POST", path, json=body), stream=True)

    post.arrived = []
    return post
