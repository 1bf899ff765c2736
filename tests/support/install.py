"""Installs programs from conda-forge, with no conda needed: install.py FOLDER PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def install(folder, *packages):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # Rattler's threads can crash an interpreter that is shutting down.
