"""Run a command, and write its wall time and peak memory to a file.

A child starts with its parent's peak memory, so the parent has to be this small process.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

started = time.perf_counter()
status = subprocess.run(sys.argv[2:], check=False).returncode
seconds = time.perf_counter() - started
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
mib = peak / (2**20 if sys.platform == "darwin" else 2**10)
Path(sys.argv[1]).write_text(json.dumps([seconds, mib]))
sys.exit(status)
