"""A library's call as an operation, and how one is declared."""
