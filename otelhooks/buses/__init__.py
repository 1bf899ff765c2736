"""`patch_bus`: timing the subscribers of a bus that we have never seen.

Such a bus calls its subscribers straight from a list, with no function in between to wrap.
Stand-ins in that list would spread through the program, and break each test by `is`. So we leave
its data alone, and recompile its functions with `callback(event)` as `timed(callback)(event)`.
"""
