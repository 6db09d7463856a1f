"""Installs a list of conda-forge packages into a folder, on a machine with no conda."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main(packages: Path, prefix: Path) -> None:
    records = await solve(
        ["conda-forge"],
        packages.read_text().split(),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
# rattler's threads sometimes crash the interpreter as it shuts down, after a good install.
os._exit(0)
