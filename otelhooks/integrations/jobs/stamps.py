"""Where the built-in queues keep a job's stamp, which carries its trace to the worker.

Each keeps it where the queue's own code does not look. So a worker without otelhooks runs the job
as usual, and a job without a stamp is announced all the same, in a trace of its own.
"""

KEY = "otelhooks"
"""The name of the header, option or field that holds the stamp."""

UNKNOWN = "unknown"
"""The name of a job whose record is gone, or can't be read."""
