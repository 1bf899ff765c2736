"""Keeps a recording's items in SQLite, each once, with sums that make any lookup quick."""
