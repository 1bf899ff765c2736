"""Ways to subscribe. Each only builds subscriptions; the core calls them."""
