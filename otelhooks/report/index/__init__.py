"""An SQLite index of a recording's items, with precomputed sums that make queries quick."""
