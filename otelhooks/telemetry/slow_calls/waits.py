"""What a stack is waiting on, by the library that it is in or the function that it is calling."""

import dis
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from types import CodeType

from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls.places import is_in_library
from otelhooks.telemetry.slow_calls.stacks import Stack, StackFrame

_LIBRARIES = {
    names.DATABASE: "django/db|sqlalchemy|psycopg2?|psycopg_pool|asyncpg|aiosqlite|sqlite3|pymysql"
    "|MySQLdb|aiomysql|asyncmy|mysql/connector|oracledb|pg8000|pymongo|peewee",
    names.HTTP: r"http/client|urllib/request|urllib3|requests|httpx\d?|httpcore\d?"
    r"|aiohttp/(client\w*|connector|streams)",
    names.SUBPROCESS: "subprocess|asyncio/(base_)?subprocess",
    names.FILE: "shutil|pathlib|tempfile|aiofiles",
    names.LOCK: "filelock",
}
_PACKAGE = r".*/(\w+-packages/|python3\.\d+t?/|Lib/|(?=asgiref/|django/db/|sqlalchemy/))"


def _paths(choices: str) -> re.Pattern[str]:
    return re.compile(rf"{_PACKAGE}({choices})(/|\.py$)")


_IN_LIBRARY = {kind: _paths(choices) for kind, choices in _LIBRARIES.items()}
_PLUMBING = _paths(
    r"socket|ssl|selectors|threading|queue|contextlib|asyncio(?!/\w*subprocess)|anyio|trio"
)
"""Any library may wait in these, so the caller decides."""
_HANDS_OVER = _paths("asgiref|concurrent/futures|asyncio/threads")

_CALLS = {
    names.DATABASE: "execute executemany executescript fetchone fetchmany fetchall",
    names.SUBPROCESS: "system waitpid",
    names.FILE: "open fsync fdatasync",
    names.LOCK: "acquire flock lockf __enter__",
    names.SLEEP: "sleep",
}
_BY_CALL = {name: kind for kind, calls in _CALLS.items() for name in calls.split()}
_FILE_METHODS = ("read", "readline", "readlines", "readinto", "write", "writelines", "flush")
_LOCKS = re.compile(r"(Lock|(Bounded)?Semaphore)\.acquire")


def waited_on(stack: Stack, is_computing: bool, is_querying: bool | None) -> str:
    """One of the values of `otelhooks.waited_on`, or an empty string if we can't be sure.

    `is_querying` says whether new queries explain the CPU time, so that an ORM's work counts as
    part of them. It is None if there are no new ones.
    """
    if not stack:
        return ""
    frame = next((f for f in reversed(stack) if not _is(_PLUMBING, f)), stack[0])
    kind = next((kind for kind, path in _IN_LIBRARY.items() if _is(path, frame)), "")
    if is_computing and is_querying:  # The ORM may be in a helper, or in an instrumentor's code.
        below_the_user = takewhile(lambda frame: is_in_library(frame.file), reversed(stack))
        is_in_an_orm = any(_is(_IN_LIBRARY[names.DATABASE], frame) for frame in below_the_user)
        return names.DATABASE if is_in_an_orm else ""
    if is_computing:
        is_one_query = is_querying is None and kind == _by_last_call(stack[-1]) == names.DATABASE
        return kind if is_one_query else ""
    if kind:
        return kind
    if frame is stack[-1]:
        return _by_last_call(frame)
    # An event or a queue waits on a lock inside too, so go by these functions' own names.
    if any(_LOCKS.fullmatch(f.function) for f in stack[-2:]):
        return names.LOCK
    return names.SLEEP if stack[-1].function == "sleep" else ""


def of_helpers(helpers: Iterable[Stack], is_querying: bool | None) -> str:
    """What the threads that work for a call are waiting on, if they agree.

    `is_querying` says whether new queries explain most of the time, and is None if there are none.
    """
    kinds = {waited_on(stack, is_computing=False, is_querying=None) for stack in helpers}
    if is_querying is not None and kinds <= {"", names.DATABASE}:
        return names.DATABASE if is_querying else ""
    return kinds.pop() if len(kinds) == 1 else ""


def hands_over(stack: Stack) -> bool:
    """Whether it is waiting for work that it has given to another thread."""
    return any(_is(_HANDS_OVER, frame) for frame in stack[-2:])


def _is(library: re.Pattern[str], frame: StackFrame) -> bool:
    return is_in_library(frame.file) and library.match(frame.file.replace("\\", "/")) is not None


def _by_last_call(frame: StackFrame) -> str:
    """A function that is written in C has no frame, so we go by its name in its caller's code."""
    if frame.instruction is None:
        return ""
    code, offset = frame.instruction
    *owners, name = _callee(code, offset) or [""]
    if name in _FILE_METHODS:  # Pipes have these too, so the function must have opened a file.
        is_a_file = "open" in code.co_names and len(owners) == 1
        return names.FILE if is_a_file else ""
    return _BY_CALL.get(name, "")


@lru_cache(maxsize=256)
def _callee(code: CodeType, offset: int) -> list[str]:
    """The names in the expression that is being called there, such as `time` and `sleep`."""
    *before, call = [each for each in dis.get_instructions(code) if each.offset <= offset]
    if call.opname == "BEFORE_WITH" or (before and before[-1].opname == "LOAD_SPECIAL"):
        return ["__enter__"]
    if "CALL" not in call.opname or (at := call.positions) is None or at.col_offset is None:
        return []
    # The parts of that expression start where the call does, and its arguments start later.
    return [
        each.argval
        for each in before
        if each.opname.startswith("LOAD_")
        and isinstance(each.argval, str)
        and each.positions is not None
        and (each.positions.lineno, each.positions.col_offset) == (at.lineno, at.col_offset)
    ]
