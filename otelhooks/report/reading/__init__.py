"""Turns OTLP JSON lines, ours or the Collector's, into typed items."""
