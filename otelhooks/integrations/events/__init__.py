"""Event systems. Their subscribers are timed, and their events only counted."""
