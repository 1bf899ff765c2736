__version__ = "0.2.0"
"""The version of otelhooks, as a string."""
