"""`otelhooks attach`: timing the subscribers of a process that is already running.

In the command, `targets.py` asks each process to run `script.py`, `inbox.py` receives what they
report, and `results.py` adds that up. In a process, the script starts `attachment.py`.
"""
