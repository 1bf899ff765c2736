"""Reads recorded OTLP, and says where the time went."""
