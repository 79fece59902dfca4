"""What the name of an EC2 instance type says about it."""

import re
from functools import lru_cache

from kube_sunset.model.frozen import Record

_FAMILY = re.compile(r"([a-z]+)(\d*)(.*)")
_ACCELERATED = ("dl", "f", "g", "gr", "inf", "p", "trn", "vt")
_STORAGE_OPTIMIZED = ("d", "h", "i", "im", "is")
# The share of each vCPU, in percent, that a burstable type's price pays for (EC2 user guide).
_BASELINE = {"nano": 5, "micro": 10, "small": 20, "medium": 20, "large": 30}
_LARGER_BASELINE = {"t2.xlarge": 22.5, "t2.2xlarge": 17}
_FIRST_NITRO = {
    "c": 5,
    "m": 5,
    "r": 5,
    "t": 3,
    "d": 3,
    "f": 2,
    "g": 4,
    "h": 2,
    "i": 4,
    "p": 4,
    "x": 2,
}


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
    def is_nitro(self) -> bool:
        is_early = self.is_metal or self.family in ("i3en", "p3dn")
        return is_early or self.generation >= _FIRST_NITRO.get(self.category, 0)

    @property
    def is_burstable(self) -> bool:
        return self.category == "t"

    @property
    def baseline_percent(self) -> float:
        """Of a burstable type: the cpu use above which it is throttled or charged more."""
        return _BASELINE.get(self.size) or _LARGER_BASELINE.get(f"{self.family}.{self.size}", 40)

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
