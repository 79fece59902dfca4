"""Which Kubernetes nodes to retire or swap, and how.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kube_sunset.model.advice import Advice
    from kube_sunset.model.errors import BadInputError, SunsetError, UnreachableError
    from kube_sunset.model.plan import Plan
    from kube_sunset.model.situation import Situation
    from kube_sunset.service.api import advise, load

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
_MODULES = ("model.errors", "model.plan", "model.situation", "model.advice", "service.api")

if not TYPE_CHECKING:
    # Resolved on first use, so that `--help` and the Lambda handlers do not pay for numpy.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
