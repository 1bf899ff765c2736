"""Web frameworks: their middleware, request hooks and dependencies."""
