__version__ = "0.2.0"
"""The version of otelhooks, as a string."""

# No release breaks a program, so a class hook that was written for one of these still loads.
EARLIER_RELEASES = ("0.1.0",)
