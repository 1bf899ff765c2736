"""Events for task boards that announce nothing themselves: a table, a model or a store."""
