"""Any store as a board, by reading its tasks before and after each call."""
