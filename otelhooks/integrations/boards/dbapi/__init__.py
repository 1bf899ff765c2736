"""Database drivers, as a store uses them without an ORM that we know."""
