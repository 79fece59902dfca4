"""What the name of an EC2 instance type says about it."""

import re
from functools import lru_cache

from kube_sunset.model.frozen import Record

_FAMILY = re.compile(r"([a-z]+)(\d*)(.*)")
_ACCELERATED = ("dl", "f", "g", "gr", "inf", "p", "trn", "vt")
_STORAGE_OPTIMIZED = ("d", "h", "i", "im", "is")


class InstanceName(Record, frozen=True):
    """`m6idn.large` has the category `m`, the generation 6 and the options `idn`."""

    family: str
    size: str
    category: str
    generation: int
    options: str

    @property
    def is_metal(self) -> bool:
        return self.size.startswith("metal")

    @property
    def is_flex(self) -> bool:
        return self.options.endswith("-flex")

    @property
    def is_accelerated(self) -> bool:
        return self.category in _ACCELERATED

    @property
    def is_storage_optimized(self) -> bool:
        return self.category in _STORAGE_OPTIMIZED

    @property
    def has_local_disk(self) -> bool:
        return self.is_storage_optimized or "d" in self.options


@lru_cache(maxsize=4096)
def parse_instance_name(name: str) -> InstanceName:
    family, _, size = name.partition(".")
    match = _FAMILY.fullmatch(family)
    if match is None:
        return InstanceName(family, size, family, 0, "")
    return InstanceName(family, size, match[1], int(match[2][:3] or 0), match[3])
