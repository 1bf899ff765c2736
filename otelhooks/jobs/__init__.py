"""Job events for managers that announce nothing themselves."""
