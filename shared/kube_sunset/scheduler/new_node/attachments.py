"""How many EBS volumes a type can attach.

The figures follow the limits table of kubernetes-sigs/aws-ebs-csi-driver (August 2026), and
err low where a family is irregular.
"""

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.instance_name import InstanceName, parse_instance_name

EBS_DRIVERS = ("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com")

_XEN, _SHARED, _SHARED_METAL, _DEDICATED_METAL = 39, 27, 31, 39
# Pairs of the most vCPUs and the limit. The last limit holds for any larger size too.
_Steps = tuple[tuple[int, int], ...]
_DEDICATED: _Steps = ((48, 32), (72, 48), (96, 64), (128, 88), (192, 128))
_WITH_DISKS: _Steps = ((8, 26), (48, 25), (128, 23))
# Families whose disks and accelerators take more of the shared attachments than that.
_SHARED_BY_FAMILY: dict[str, _Steps] = {
    "d3": ((4, 24), (8, 21), (16, 15), (32, 3)),
    "d3en": ((4, 25), (8, 23), (16, 19), (24, 15), (32, 11), (48, 3)),
    "dl2q": ((96, 19),),
    "g4ad": ((16, 25), (32, 24), (64, 21)),
    "g4dn": ((32, 25), (64, 22)),
    "g5": ((32, 25), (96, 22), (192, 9)),
    "i3en": ((4, 26), (24, 25), (48, 23), (96, 19)),
    "i4i": ((16, 26), (32, 25), (48, 24), (64, 23), (96, 21), (128, 19)),
    "inf1": ((8, 26), (24, 23), (96, 11)),
    "is4gen": ((8, 26), (16, 25), (32, 23)),
    "p3dn": ((96, 17),),
    "trn1": ((128, 25),),
    "vt1": ((12, 25), (96, 23)),
}
_FIRST_DEDICATED = {"f": 2, "g": 6, "gr": 6, "p": 4, "trn": 2}


def ebs_limit(entry: InstanceType, interfaces: int, own_volumes: int) -> int:
    """Return what is left for pods, beside the network interfaces and the node's own volumes."""
    name, vcpu = parse_instance_name(entry.name), entry.vcpu or 0
    if not name.is_nitro:
        limit = _XEN
    elif not _is_dedicated(name):
        limit = _shared_limit(name, vcpu) - (interfaces - 1)
    elif name.category in ("p", "hpc"):
        limit = _SHARED
    elif name.is_metal:
        limit = _DEDICATED_METAL
    else:
        limit = _step(_DEDICATED[:3] if name.is_accelerated else _DEDICATED, vcpu)
    return max(1, limit - own_volumes)


def _is_dedicated(name: InstanceName) -> bool:
    first = 8 if name.options.startswith("g") else 7
    return name.generation >= _FIRST_DEDICATED.get(name.category, first)


def _shared_limit(name: InstanceName, vcpu: int) -> int:
    if name.is_metal:
        return 10 if name.category == "mac" else _SHARED_METAL
    if name.family in _SHARED_BY_FAMILY:
        return _step(_SHARED_BY_FAMILY[name.family], vcpu)
    return _step(_WITH_DISKS, vcpu) if name.has_local_disk or name.is_accelerated else _SHARED


def _step(steps: _Steps, vcpu: int) -> int:
    return next((limit for most, limit in steps if vcpu <= most), steps[-1][1])
