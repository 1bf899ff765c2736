"""Other libraries' locks, which a store's getter may take."""

ASKABLE = {"_thread", "threading", "multiprocessing", "gevent", "eventlet"}
"""The libraries whose locks we can ask whether they are free."""
ASKABLE |= {"asyncio", "trio", "anyio"}


def is_a_file_lock(value: object) -> bool:
    """Whether it is one of `filelock`, which the thread that holds it may take again."""
    return str(type(value).__module__).startswith("filelock.") and not issubclass(type(value), type)
