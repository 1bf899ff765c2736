"""Our threads, and every change that we make to the process. `changes.py` lists those."""
