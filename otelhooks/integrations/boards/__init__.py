"""Libraries with a task board, and the ORMs, drivers and locks that a board may use."""
