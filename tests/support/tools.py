"""Where the programs that the tests run are. `make tools` installs them."""

import shutil
from pathlib import Path

from tests.support.data import ROOT

_FOLDERS = [ROOT / ".tools" / name / "bin" for name in ("conda", "sam", "uv", "lambda", "tofu")]
_CHROMIUM_NAMES = ("chromium", "chromium-browser")


def tool(name):
    """Return the path of a server such as etcd or Prometheus, or of a tool such as kubectl."""
    for folder in _FOLDERS:
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(f"{name} is not in .tools/. Run `make tools`.")


def chromium():
    """Return Playwright's `executable_path`: the Chromium on PATH, or None for its own."""
    return next((Path(path) for name in _CHROMIUM_NAMES if (path := shutil.which(name))), None)
