"""Where a recording's index is kept: in the user's cache, so that the recording is only read."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

_NAME_OF_RECORDING = "recording"


def index_file(recording: Path) -> Path:
    """The path of a recording's index.

    This also deletes the indexes of recordings that are gone.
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
    patterns = ("reading/*.py", "index/**/*.py", "index/*.sql")
    sources = sorted(file for pattern in patterns for file in report.glob(pattern))
    return _digest(b"".join(source.read_bytes() for source in sources))


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
