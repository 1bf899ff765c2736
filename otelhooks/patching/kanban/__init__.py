"""Board events for stores that announce nothing themselves."""
