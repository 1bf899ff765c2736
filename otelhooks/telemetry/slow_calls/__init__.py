"""Finding out where a slow subscriber spends its time, and why."""
