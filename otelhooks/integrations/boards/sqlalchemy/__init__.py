"""SQLAlchemy's and SQLModel's models. Only a program that has imported those imports this."""
