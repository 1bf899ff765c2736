"""Our threads, and every change that we make to the process."""
