"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import gc
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    # OpenBLAS starts a spinning thread for each core when numpy is imported. We never use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from kube_sunset.cli.app import run

    code = run(sys.argv[1:])
    # Spares the interpreter a last walk over the whole cluster.
    gc.freeze()
    sys.exit(code)
