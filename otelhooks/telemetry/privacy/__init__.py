"""Which values may leave the process, and in what form."""
