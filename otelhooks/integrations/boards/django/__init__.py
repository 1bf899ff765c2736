"""Django's models. Only a program that has imported Django imports this."""
