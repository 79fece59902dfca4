"""The kinds of array in which the simulation speaks of many pods or nodes at once."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kube_sunset.scheduler.kernel.native import lib

Ints = NDArray[np.int32]
Amounts = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The place of a pod that is on no node, and the zone of a node that has none.
NOWHERE: int = lib.NOWHERE
NO_DOMAIN: int = lib.NO_DOMAIN
# The first three resources. Others follow as the cluster has them.
CPU: int = lib.CPU
MEMORY: int = lib.MEMORY
PODS: int = lib.PODS

_Array = TypeVar("_Array", bound=NDArray[Any])


def ints(values: Any = ()) -> Ints:
    return np.asarray(values, dtype=np.int32)


def positions(mask: Any) -> Ints:
    return np.flatnonzero(mask).astype(np.int32)


def read_only(array: _Array) -> _Array:
    view = array.view()
    view.flags.writeable = False
    return view
