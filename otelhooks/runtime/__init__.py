"""Starting and stopping telemetry, and all that it takes of the process and of the SDK.

`session.py` and the exit report are on top: they join `telemetry/` to `export/`. The two folders
are below both. `sdk/` has every private name of OpenTelemetry, and `process/` every one of
CPython, with our threads and each change that we make to the process.
"""
