"""Scripted models behind a real WebSocket server. Told to "pay", each calls for that tool."""

import json
import threading
from contextlib import suppress
from itertools import count

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

PAY = {"type": "object", "properties": {"amount": {"type": "integer"}}}
TOOLS = [{"type": "function", "name": "pay", "parameters": PAY}]
_numbers = count()


class Server:
    """`answer(message)` gives the events to send. A None among them closes the connection."""

    def __init__(self, answer, greeting=None):
        self._answer, self._greeting = answer, greeting
        self.arrived, self.sent, self._threads = [], [], []

    def __enter__(self):
        self._server = serve(self._handle, "127.0.0.1", 0, process_request=self._note_thread)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.at = f"127.0.0.1:{self._server.socket.getsockname()[1]}"
        return self

    def __exit__(self, failure, *_):
        """Wait until each connection has ended, so that `arrived` is complete."""
        self._server.shutdown()
        for thread in () if failure else self._threads:
            thread.join(20)
            assert not thread.is_alive()

    def _note_thread(self, *_):
        self._threads.append(threading.current_thread())

    def _handle(self, socket):
        with suppress(ConnectionClosed):
            self._send(socket, [self._greeting] if self._greeting else [])
            for message in socket:
                self.arrived.append(json.loads(message))
                self._send(socket, self._answer(self.arrived[-1]))

    def _send(self, socket, events):
        for event in events:
            if event is None:
                socket.close(1011)
                return
            self.sent.append(event)
            socket.send(json.dumps(event))


def _events(said, is_realtime=False):
    """One response of OpenAI's: a call for "pay", and else two words."""
    number = next(_numbers)
    response = {"id": f"resp_{number}", "model": "m", "created_at": 1, "output": []}
    response["object"] = "realtime.response" if is_realtime else "response"
    item = {"id": f"item_{number}", "status": "completed"}
    if "pay" in said and "call_id" not in said:
        arguments = '{"amount": "5"}'
        item |= {"type": "function_call", "name": "pay", "call_id": f"call_{number}"}
        empty, item["arguments"] = {"arguments": ""}, arguments
        whole = {"arguments": arguments, "name": "pay", "call_id": item["call_id"]}
        steps = [("function_call_arguments.done", whole)]
    else:
        part = {"type": "output_text", "text": "a secret", "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        empty = {"content": []}
        steps = [
            ("output_text.delta", {"delta": word, "logprobs": []}) for word in ("a ", "secret")
        ]
        if "speak" in said:
            item["content"] = [{"type": "output_audio", "transcript": "a secret"}]
            steps = [("output_audio.delta", {"delta": "AAAA"})]
    usage = {"input_tokens": 70, "output_tokens": 9, "total_tokens": 79}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    ended = {**response, "status": "completed", "output": [item], "usage": usage}
    steps = [
        ("created", {"response": {**response, "status": "in_progress"}}),
        ("output_item.added", {"item": {**item, **empty, "status": "in_progress"}}),
        *steps,
        ("output_item.done", {"item": item}),
        ("done" if is_realtime else "completed", {"response": ended}),
    ]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0, "sequence_number": 1}
    place |= {"response_id": response["id"], "event_id": "e"}
    events = [{"type": f"response.{kind}", **place, **more} for kind, more in steps]
    if is_realtime:
        events.insert(-2, {"type": "conversation.item.done", "event_id": "e", "item": item})
    return [*events[:3], None] if "drop" in said else events[:3] if "stall" in said else events


def responses():
    waiting = []

    def answer(message):
        if message["type"] == "response.inject":
            text, call = _events(""), waiting.pop()
            text[-2]["item"] |= {"phase": "final_answer", "agent": {"agent_name": "/root"}}
            text[-1]["response"]["output"].insert(0, call)
            receipt = {"type": "response.inject.created", "response_id": message["response_id"]}
            return [receipt, *text[1:]]
        lane = {key: message[key] for key in message.keys() & {"stream_id"}}
        events = [
            event and {**event, **lane} for event in _events(json.dumps(message.get("input")))
        ]
        if message.get("multi_agent"):
            waiting.append(events[-2]["item"])
            return events[:-1]
        if message.get("input") == "wait for the next":
            waiting.extend(events)
            return []
        mixed = [event for pair in zip(events, waiting, strict=False) for event in pair]
        waiting.clear()
        return mixed or events

    return Server(answer)


def realtime():
    said, session = [], {"type": "realtime", "object": "realtime.session", "id": "s", "model": "m"}

    def answer(message):
        if message["type"] == "session.update":
            return [{"type": "session.updated", "event_id": "e", "session": session}]
        if message["type"] in ("response.create", "input_audio_buffer.commit"):
            return _events(json.dumps(said[-1:]), is_realtime=True)
        said.append(message.get("item"))
        return []

    return Server(answer, {"type": "session.created", "event_id": "e", "session": session})


def gemini():
    def answer(message):
        said = json.dumps(message)
        if "setup" in message:
            return [{"setupComplete": {}}]
        if "pay" in said and "esponse" not in said:
            call = {"id": f"call_{next(_numbers)}", "name": "pay", "args": {"amount": "5"}}
            return [{"toolCall": {"functionCalls": [call]}}]
        if "audio/pcm" in said:
            return []
        parts = [{"text": "a "}, {"text": "secret"}]
        if "speak" in said:
            parts = [{"inlineData": {"mimeType": "audio/pcm", "data": "AAAA"}}]
        usage = {"promptTokenCount": 70, "responseTokenCount": 9}
        return [
            *({"serverContent": {"modelTurn": {"parts": [part]}}} for part in parts),
            {"serverContent": {"generationComplete": True}},
            {"serverContent": {"turnComplete": True}, "usageMetadata": usage},
        ]

    return Server(answer)
