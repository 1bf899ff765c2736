"""A scripted language model on loopback, in each provider's wire format.

It extends `otelhooks.testing.harness.model`, whose `script.py` says what it answers. Each
provider's file has its paths and the shape of its answers. These words bring about a fault:

| The prompt has | The answer                                                 |
|----------------|------------------------------------------------------------|
| `stumble`      | HTTP 503, and an echo when the same request comes again    |
| `collapse`     | In the Responses format, HTTP 200 with the status `failed` |
| `falter`       | A stream whose connection is lost half way                 |
| `squeeze`      | As usual, but in gzip if the client accepts that           |

A model whose name has `overloaded` always answers HTTP 503.
"""

from tests.support.model.server import Model

__all__ = ["Model"]
