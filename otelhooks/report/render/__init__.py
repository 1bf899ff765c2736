"""The views as text and as a page."""
