"""A SQLite table as a board, by triggers that only our own connections have."""
