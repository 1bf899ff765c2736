"""Reads model requests as they leave the process, and their answers as they come back.

An HTTP client's integration hands each request to `sending.py`, and a WebSocket's messages go to
`sessions.py`. `routes.py` finds the format, if it goes to a model. That format's class in
`formats/` turns the JSON into the hooks' payloads, and writes their changes back. `exchange.py`
runs the hooks, and `gate.py` holds an answer back until the guards have seen it.
"""
