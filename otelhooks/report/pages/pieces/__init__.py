"""The tables, findings and words that several pages use."""
