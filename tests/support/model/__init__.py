"""A scripted language model on loopback, in each provider's wire format.

`script.py` says what it answers. Each provider's file has its paths and the shape of its answers.
"""

from tests.support.model.server import Model

__all__ = ["Model"]
