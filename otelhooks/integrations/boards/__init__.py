"""Task boards."""
