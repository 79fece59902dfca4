"""Install programs from conda-forge without conda: conda_install.py FOLDER PACKAGE..."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_packages(folder: Path, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install_packages(Path(sys.argv[1]).resolve(), sys.argv[2:]))
