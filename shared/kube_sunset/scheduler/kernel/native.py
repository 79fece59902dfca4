"""The compiled kernel's structs and entry points. kernel.h is the other half of this file."""

import ctypes
from collections.abc import Mapping
from ctypes import c_double, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Amounts = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NOWHERE = NO_DOMAIN = -1
OWN_DOMAIN = -2
OPEN, UNSCHEDULABLE, CORDONED, GONE = range(4)
TOLERATES_CORDON, OVERLAPS, MAY_PREEMPT, WAKES_WAITING, STUCK = 1, 2, 4, 8, 16

SCOPE = np.dtype([("fields", np.int32, 4), ("epoch", np.int64)])
CHECK_BYTES = 32


class Struct(ctypes.Structure):
    """A C struct whose pointers are into numpy arrays, which it keeps alive."""

    def point_to(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        types = {field[0]: field[1] for field in self._fields_}
        for name, array in arrays.items():
            if types[name] is not c_void_p or not array.flags.c_contiguous:
                raise TypeError(f"{name} is not a pointer to a contiguous array")
            self.__dict__[f"_{name}"] = array
            setattr(self, name, array.ctypes.data)


def fields(kind: type, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class World(Struct):
    _fields_ = (
        *fields(c_int64, "room first_added pod_count resources profiles keys offers domain_room"),
        *fields(c_int64, "image_words nominee_count waiting_count scores_balance_change"),
        *fields(c_void_p, "classes rules pods scopes class_pods group_start group_classes"),
        *fields(c_void_p, "daemon_counts nominees waiting amounts masks weights"),
        *fields(c_void_p, "image_nodes image_sizes logarithms"),
        *fields(c_void_p, "offer_allocatable offer_daemons offer_profile offer_domain"),
        *fields(c_void_p, "allocatable free scored domain profile offer_of where"),
        *fields(c_void_p, "state usable replaced live_bits"),
        *fields(c_int64, "node_count live_count epoch work"),
        *fields(c_void_p, "open found tallies touched seen memos totals sums checks"),
        *fields(c_int64, "open_count open_stale touched_count cursor"),
    )


_library = ctypes.CDLL(str(Path(__file__).with_name("libkernel.so")))
_TYPES: dict[str, Any] = {
    "world": ctypes.POINTER(World),
    "i32": c_int32,
    "i64": c_int64,
    "u64": c_uint64,
    "double": c_double,
    "struct": c_void_p,
    "array": np.ctypeslib.ndpointer(flags="C_CONTIGUOUS"),
    "void": None,
}


def function(name: str, arguments: str, result: str = "void") -> Any:
    """Declare one of the kernel's functions."""
    entry = getattr(_library, name)
    entry.argtypes = [_TYPES[argument] for argument in arguments.split()]
    entry.restype = _TYPES[result]
    return entry


put_pod = function("put_pod", "world i32 i32 i32")
put_all = function("put_all", "world array array array i32")
lift_pod = function("lift_pod", "world i32")
set_state = function("set_state", "world i32 i32")
add_node = function("add_node", "world i32", "i32")
filter_all = function("filter_all", "world i32", "i32")
score_found = function("score_found", "world i32 i32")
judge_rules = function("judge_rules", "world i32 array")
find_other_places = function("find_other_places", "world array i32 array")
pack_pods = function("pack_pods", "world array i32 array i32 i32", "i32")
run_trials = function("run_trials", "world array i32 u64 i32 i32 array i32 array array", "i32")

if function("world_size", "", "i64")() != ctypes.sizeof(World):
    raise ImportError("The compiled kernel is out of date. Install kube-sunset again.")
