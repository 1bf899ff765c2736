"""A library's own events, and the subscribers that it calls for them."""
