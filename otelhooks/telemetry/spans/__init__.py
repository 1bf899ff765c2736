"""Events, subscriber calls and operations, as spans and log records."""
