"""Counts and durations: for the meter provider, the recording and the summary."""
