"""An ORM's model as a board. Each statement that writes to it also returns what it changed."""
