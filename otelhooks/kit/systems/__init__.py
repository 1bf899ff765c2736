"""Event systems, whose subscribers are many and quick, and get a span only when slow."""
