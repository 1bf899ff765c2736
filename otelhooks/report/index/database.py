"""Opening the index, sharing it with other commands, and rebuilding it if it is damaged."""

import hashlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from otelhooks.report.index import following
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.index.store import Store

_BEGIN = f"""
    PRAGMA synchronous = OFF;
    PRAGMA page_size = 16384;
    PRAGMA cache_size = -48000;
    PRAGMA threads = 1;
    BEGIN EXCLUSIVE;
    {files(__package__).joinpath("schema.sql").read_text("utf-8")}
"""
_NAME_OF_RECORDING = "recording"


class Index:
    """One recording's index. Any number of threads and commands may use it, one at a time."""

    def __init__(self, recording: Path) -> None:
        self._recording = recording.resolve()
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._store: Store | None = None

    @contextmanager
    def up_to_date(self, progress: following.Progress = lambda *_: None) -> Iterator[Snapshot]:
        """Index what is new in the recording, and lock the index until the block ends."""
        with self._lock:
            try:
                store = self._catch_up(progress)
            except sqlite3.DatabaseError:  # It has been deleted under us, or damaged.
                self._discard()
                store = self._catch_up(progress)
            try:
                yield Snapshot(store)
            except sqlite3.DatabaseError:
                self._discard()
                raise
            finally:
                store.db.rollback()

    def _catch_up(self, progress: following.Progress) -> Store:
        store = self._store = self._store or Store(self._connect())
        try:
            _begin(store)
            following.catch_up(store, self._recording, progress)
            store.db.commit()
            _begin(store)
        except BaseException:
            self._store = None
            store.db.close()
            raise
        return store

    def _discard(self) -> None:
        self._store = None
        if self._file is not None:
            self._file.unlink(missing_ok=True)

    def _connect(self) -> sqlite3.Connection:
        try:
            self._file = index_file(self._recording)
        except (OSError, RuntimeError):  # With no cache to write to, SQLite uses a temporary file.
            self._file = None
        return sqlite3.connect(
            self._file or "", timeout=0.2, isolation_level=None, check_same_thread=False
        )


def _begin(store: Store) -> None:
    """Begin an exclusive transaction.

    It waits for other commands in short steps, so that Ctrl-C can interrupt it.
    """
    while True:
        try:
            store.db.executescript(_BEGIN)
            store.load_new_series()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise


def index_file(recording: Path) -> Path:
    """The path of a recording's index.

    It is in the user's cache, so that the recording is only ever read. This also deletes the
    indexes of recordings that are gone.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "otelhooks")
    for note in cache.glob(f"*/{_NAME_OF_RECORDING}"):
        with suppress(OSError):
            if (named := note.read_bytes()) and not os.path.exists(named):
                shutil.rmtree(note.parent)
    path = os.fsencode(recording.resolve())
    folder = cache / _digest(path)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / _NAME_OF_RECORDING).write_bytes(path)
    file = folder / f"{_version()}.sqlite"
    for older in set(folder.glob("*.sqlite")) - {file}:
        older.unlink(missing_ok=True)
    return file


def _version() -> str:
    """A hash of the code that fills the index, so that new code never reads an old index."""
    report = Path(__file__).parent.parent
    patterns = ("reading/*.py", "index/*.py", "index/*.sql")
    sources = sorted(file for pattern in patterns for file in report.glob(pattern))
    return _digest(b"".join(source.read_bytes() for source in sources))


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
