"""Lays the views out as pages, which `render` writes as HTML or for a terminal."""
