"""Writes the `out` folder."""
