"""Writes pages as HTML or text, and the views as JSON."""
