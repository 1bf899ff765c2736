"""Events for task boards that announce nothing themselves."""
