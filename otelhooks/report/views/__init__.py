"""What a recording says about each kind of thing in it."""
