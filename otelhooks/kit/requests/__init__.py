"""Requests to models, and the calls of frameworks and clients that send them."""
