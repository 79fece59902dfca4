"""Which Kubernetes nodes to retire or swap, and how.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kube_sunset.service.api import (
        Advice,
        BadInputError,
        Plan,
        Situation,
        SunsetError,
        UnreachableError,
        advise,
        load,
    )

__all__ = [
    "Advice",
    "BadInputError",
    "Plan",
    "Situation",
    "SunsetError",
    "UnreachableError",
    "advise",
    "load",
]

if not TYPE_CHECKING:
    # Resolved on first use, so that `--help` and the Lambda handlers do not pay for numpy.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("kube_sunset.service.api"), name)
