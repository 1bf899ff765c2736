"""FastAPI's dependencies. Its middleware is Starlette's.

FastAPI inspects each dependency, and uses it as a key of its cache and of `dependency_overrides`.
So it keeps the real one, and gets a stand-in only on the lines that call it. By then it has solved
the sub-dependencies and found a free thread, so neither is part of the call's time.
"""

from typing import Any

from otelhooks.kit import Integration, Seam, Subscribers, timing_calls_of

_ANSWERS = (
    "starlette.exceptions.HTTPException",
    "starlette.exceptions.WebSocketException",
    "starlette.websockets.WebSocketDisconnect",
    "fastapi.exceptions.RequestValidationError",
)
_subscribers = Subscribers(
    "fastapi",
    ["fastapi", "starlette"],
    control_flow=dict.fromkeys(_ANSWERS, "allow"),
    keeps_current_span=True,
)


def _timed(dependency: Any) -> Any:
    return _subscribers.timed_quickly(_subscribers.counted("dependency"), dependency)


def _timed_with_teardown(dependency: Any) -> Any:
    return _subscribers.timed_with_teardown("dependency", dependency)


def _generator_seam(name: str, variable: str) -> Seam:
    managers = ["contextmanager", "asynccontextmanager"]
    make = timing_calls_of(variable, _timed_with_teardown, passed_to=managers)
    module = "fastapi.dependencies.utils"
    return Seam(module, name, make, optional=True, only_times=True, is_plain=True)


_SEAMS = [
    # The function is defined in `dependencies.utils`, but we wait until `routing` has its copy.
    Seam(
        "fastapi.routing",
        "solve_dependencies",
        timing_calls_of("call", _timed, passed_to=["run_in_threadpool"]),
        everywhere=True,
        only_times=True,
        is_plain=True,
    ),
    _generator_seam("_solve_generator", "dependant.call"),
    _generator_seam("solve_generator", "call"),  # As in 0.115.
]

INTEGRATION = Integration("fastapi", ["fastapi"], _SEAMS, {"fastapi": ">=0.169,<0.171"})
