"""Turns what the pipeline does into spans, logs and metrics. `export/` sends them."""
