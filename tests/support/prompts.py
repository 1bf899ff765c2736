def weather(*cities):
    """A prompt on which the scripted model calls that tool for each city, all at once."""
    return "A private wish: " + " ".join(f'use weather {{"city": "{city}"}}' for city in cities)


SCOUT = 'use ask_scout {"topic": "private"}'
