"""The boundary of the compiled kernel. No array crosses it unless it is as api.h declares."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kube_sunset.scheduler.kernel._bindings import CONTRACTS, ffi

# Has the constants of api.h. Its functions are called through `call`.
lib = ffi.dlopen(str(Path(__file__).with_name("libkernel.so")))

_ANY_LENGTH = ("_",)


@cache
def dtype_of(name: str) -> np.dtype[Any]:
    """Return the layout that the compiler gives a C type."""
    ctype = ffi.typeof(name)
    if ctype.kind == "struct":
        fields = {key: (dtype_of(each.type.cname), each.offset) for key, each in ctype.fields}
        formats, offsets = zip(*fields.values(), strict=True)
        layout = {"names": [*fields], "formats": formats, "offsets": offsets}
        return np.dtype(layout | {"itemsize": ffi.sizeof(ctype)})  # type: ignore[call-overload, no-any-return]
    if ctype.kind == "pointer":
        return np.dtype(np.uintp)
    return np.dtype({"_Bool": "bool"}.get(ctype.cname, ctype.cname.removesuffix("_t")))


def records(name: str, count: int, **columns: Any) -> NDArray[Any]:
    """Return an array of C structs. The fields that are not given are 0."""
    table = np.zeros(count, dtype_of(name))
    for field, column in columns.items():
        table[field] = column
    return table


class Struct:
    """A C struct whose pointers are into numpy arrays. `fields` has its numbers.

    Arrays that are not given are made, as zeros. `within` has the counts that it lacks itself.
    """

    def __init__(self, name: str, within: "Struct | None" = None, **numbers: Any) -> None:
        self.fields = ffi.new(f"{name} *", numbers)
        self.arrays: dict[str, NDArray[Any]] = {}
        self._name, self._within = name, within
        self._types = {key: each.type for key, each in ffi.typeof(name).fields}

    def count(self, name: str) -> int:
        owner = self._within if self._within and name not in self._types else self
        return int(getattr(owner.fields, name))

    def point_to(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, (shape, values) in CONTRACTS[self._name].items():
            ctype, array = self._types[name], arrays.get(name)
            if shape is None or (array is None and name in self.arrays):
                continue
            if array is None:
                lengths = [_total(terms, self, {}) for terms in shape]
                array = np.zeros(lengths, dtype_of(ctype.item.cname))
            setattr(self.fields, name, _pointer(name, array, ctype, shape, values, self, {}))
            self.arrays[name] = array
        if unknown := arrays.keys() - self.arrays.keys():
            raise TypeError(f"{self._name} has no array {min(unknown)}")


def call(name: str, world: Struct, *arguments: Any) -> int:
    """Call one of the kernel's functions."""
    function, parameters = _signature(name)
    given = {each[0]: value for each, value in zip(parameters, arguments, strict=True)}
    passed = []
    for (key, ctype, shape, values), value in zip(parameters, arguments, strict=True):
        if shape:
            value = _pointer(key, value, ctype, shape, values, world, given)
        elif values and not values[0] <= value < _total(values[1], world, given):
            raise IndexError(f"{key} of {name} is out of range: {value}")
        passed.append(value.fields if isinstance(value, Struct) else value)
    return function(world.fields, *passed) or 0


@cache
def _signature(name: str) -> tuple[Any, list[tuple[str, Any, Any, Any]]]:
    function = getattr(lib, name)
    declared = zip(CONTRACTS[name].items(), ffi.typeof(function).args, strict=True)
    return function, [(key, ctype, shape, values) for (key, (shape, values)), ctype in declared][1:]


def _total(terms: tuple[int | str, ...], struct: Struct, given: Mapping[str, Any]) -> int:
    total = 0
    for term in terms:
        if isinstance(term, int):
            total += term
        else:
            total += given[term] if term in given else struct.count(term)
    return total


def _pointer(
    name: str,
    array: NDArray[Any],
    ctype: Any,
    shape: tuple[tuple[int | str, ...], ...],
    values: tuple[int, tuple[int | str, ...]] | None,
    struct: Struct,
    given: Mapping[str, Any],
) -> Any:
    wanted = dtype_of(ctype.item.cname)
    if array.dtype != wanted or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous array of {wanted}, and has {array.dtype}")
    if array.ndim != len(shape) or any(
        terms != _ANY_LENGTH and length != _total(terms, struct, given)
        for length, terms in zip(array.shape, shape, strict=True)
    ):
        raise ValueError(f"{name} has the wrong shape: {array.shape}")
    if values and array.size:
        least, end = values[0], _total(values[1], struct, given)
        if array.min() < least or array.max() >= end:
            raise IndexError(f"{name} has a value outside {least} to {end - 1}")
    return ffi.from_buffer(ctype, array)
