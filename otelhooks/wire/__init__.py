"""Model requests as they leave the process, and their answers as they come back.

An HTTP client's integration hands each request to `sending.py`. `routes.py` says which format it
has, if any, and the reader in `formats/` turns it into the hooks' payloads and back.
"""
