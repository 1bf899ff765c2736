"""Timing a library's own subscribers."""
