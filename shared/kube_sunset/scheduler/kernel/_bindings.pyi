# tools/build_kernel.py generates the module from api.h.
from typing import Any

ffi: Any
CONTRACTS: dict[str, dict[str, Any]]
