"""Events, subscriptions and the one dispatch loop. Standard library only."""
