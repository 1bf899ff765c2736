"""An ORM's model as a board, by reading the rows around each statement that writes them."""
