"""The labels and taints of a new node."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from kube_sunset.model.autoscaling import NodePool
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.node import BETA_INSTANCE_TYPE, HOSTNAME, INSTANCE_TYPE, Node
from kube_sunset.model.selectors import Requirement, Taint

_NODE_KEY = re.compile(r"/(hostname|instance-id|node)$")
_ZONE_KEY = re.compile(r"[/.-](zone|zone-id|eniConfig|subnet-id)$")
_GROUP_KEY = re.compile(r"/(nodegroup|nodegroup-name|instancegroup)$")
_TYPE_KEY = re.compile(
    r"(karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-(?!tenancy)"
    r"|.*/instance-type$|.*kubernetes\.io/arch$"
    r"|(.*\.)?(nvidia\.com|amd\.com|habana\.ai|feature\.node\.kubernetes\.io)/"
    r"|k8s\.amazonaws\.com/accelerator$|aws\.amazon\.com/neuron|vpc\.amazonaws\.com/(has-trunk|efa)"
)
# Labels of the type that change with its size. The others hold for its whole family.
_SIZE_KEY = re.compile(r"(-bandwidth|-local-nvme|[.-]count|instance-gpu-memory|/instance-type)$")
_TRANSIENT_TAINT = re.compile(
    r"node(\.cloudprovider)?\.kubernetes\.io/|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler$"
    r"|karpenter\.sh/(disrupted|disruption|unregistered)$|aws-node-termination-handler/"
    r"|(startup|status|ignore)-taint\.cluster-autoscaler\.kubernetes\.io/|.*/agent-not-ready$"
    r"|kube-sunset\.io/retiring$"
)
# Karpenter gives a label outside these domains any value that the NodePool allows.
_WELL_KNOWN_KEY = re.compile(
    r"(?!node-restriction\.)([^/]*\.)?(kubernetes\.io|k8s\.io|k8s\.aws|karpenter\.sh|amazonaws\.com"
    r"|aws\.com)/"
)
# A kubelet may register with no label of these domains, or AWS or eksctl sets it.
_RESERVED_KEY = re.compile(
    r"(?!(kubelet|node)\.kubernetes\.io/(?!windows-build))([^/]*\.)?"
    r"(kubernetes\.io|k8s\.io|k8s\.aws|karpenter\.sh|amazonaws\.com|aws\.com|eksctl\.io)/"
)
_MANAGED_UPGRADE = Taint("eks.amazonaws.com/nodegroup", "unschedulable")


@lru_cache(maxsize=4096)
def depends_on_type(key: str) -> bool:
    return bool(_TYPE_KEY.match(key))


def described_labels(entry: InstanceType) -> dict[str, str]:
    """Return each well-known label whose value follows from the catalogue."""
    name = parse_instance_name(entry.name)
    maker = "aws" if entry.arch == "arm64" else "amd" if name.options.startswith("a") else "intel"
    facts = {
        "category": name.category,
        "family": name.family,
        "generation": name.generation,
        "size": name.size,
        "cpu": entry.vcpu,
        "memory": entry.memory_mib,
        "capability-flex": str(name.is_flex).lower(),
        "gpu-count": entry.gpus,
    }
    if name.category in ("c", "m", "r", "t"):
        facts["cpu-manufacturer"] = maker
        facts["hypervisor"] = None if name.is_metal else "nitro" if name.is_nitro else "xen"
    labels = {
        f"{prefix}/instance-{fact}": str(value)
        for prefix in ("karpenter.k8s.aws", "eks.amazonaws.com")
        for fact, value in facts.items()
        if value
    }
    labels[INSTANCE_TYPE] = labels[BETA_INSTANCE_TYPE] = entry.name
    if entry.arch:
        labels["kubernetes.io/arch"] = labels["beta.kubernetes.io/arch"] = entry.arch
    if entry.gpus:
        labels["nvidia.com/gpu.count"] = str(entry.gpus)
    return labels


def pool_allows_type(pool: NodePool, entry: InstanceType, known: Mapping[str, str]) -> bool:
    """`known` has the type's labels as far as live nodes show them."""
    labels = described_labels(entry) | dict(known)
    name = parse_instance_name(entry.name)
    has = {
        "instance-gpu": entry.gpus > 0,
        "instance-accelerator": name.is_accelerated and not entry.gpus,
        "instance-local-nvme": name.has_local_disk or name.is_accelerated,
    }

    def holds(requirement: Requirement) -> bool:
        """Of a label whose value is unknown, we may still know whether the type has it."""
        key = requirement.key
        if key in labels:
            return requirement.matches(labels)
        present = next((value for part, value in has.items() if part in key), None)
        if present is False:
            return requirement.matches({})
        return bool(present) and requirement.operator == "Exists"

    return all(
        holds(each)
        for each in pool.requirements
        if depends_on_type(each.key) and _WELL_KNOWN_KEY.match(each.key)
    )


def _pool_labels(pool: NodePool) -> dict[str, str | None]:
    """Return the labels that the pool itself sets. None is a value that cannot be foretold."""
    labels: dict[str, str | None] = {}
    for key in {each.key for each in pool.requirements if not _WELL_KNOWN_KEY.match(each.key)}:
        tests = [each for each in pool.requirements if each.key == key]
        named = {value for each in tests if each.operator == "In" for value in each.values}
        allowed = [value for value in named if pool.allows({key: value})]
        if all(each.operator != "DoesNotExist" for each in tests):
            labels[key] = allowed[0] if len(allowed) == 1 else None
    return dict(sorted((labels | dict(pool.labels)).items()))


def _shared(nodes: Iterable[Node]) -> dict[str, str]:
    first, *others = nodes
    pairs = list(first.labels.items())
    for node in others:
        pairs = [pair for pair in pairs if node.labels.get(pair[0]) == pair[1]]
    return dict(pairs)


class GroupLabels:
    """Splits the labels of a group's nodes into those of the group, a zone and a type."""

    def __init__(
        self,
        by_zone: Mapping[str, Sequence[Node]],
        by_type: Mapping[str, Sequence[Node]],
        pool: NodePool | None = None,
    ) -> None:
        nodes = [node for nodes in by_type.values() for node in nodes]
        # One value for every key that any of the nodes has.
        self.seen: dict[str, str] = {}
        for node in nodes:
            self.seen |= node.labels
        self._type_keys = {
            key for key, value in self.seen.items() if depends_on_type(key) or value in by_type
        }
        self._of_type = {
            name: {key: value for key, value in _shared(each).items() if key in self._type_keys}
            for name, each in sorted(by_type.items())
        }
        self._of_zone = {
            zone: {k: v for k, v in _shared(each).items() if v == zone or _ZONE_KEY.search(k)}
            for zone, each in by_zone.items()
        }
        zone_keys = {key for labels in self._of_zone.values() for key in labels}
        self._node_keys = set(filter(_NODE_KEY.search, self.seen)) | {HOSTNAME}
        varying = self._type_keys | zone_keys | self._node_keys
        self._fixed = {key: value for key, value in _shared(nodes).items() if key not in varying}
        # Live nodes may be older than the pool's template.
        for key, value in _pool_labels(pool).items() if pool else ():
            self.seen.setdefault(key, value or "")
            self._fixed.pop(key, None)
            if value is not None:
                self._fixed[key] = value

    def of_type(self, entry: InstanceType) -> dict[str, str]:
        if entry.name in self._of_type:
            return {INSTANCE_TYPE: entry.name} | self._of_type[entry.name]
        labels = {INSTANCE_TYPE: entry.name}
        for name, live in self._of_type.items():
            if parse_instance_name(name).family == entry.family:
                labels |= {k: v for k, v in live.items() if v != name and not _SIZE_KEY.search(k)}
        return labels | {k: v for k, v in described_labels(entry).items() if k in self._type_keys}

    def of_node(self, entry: InstanceType, zone: str, name: str) -> dict[str, str]:
        return self._fixed | self._of_zone[zone] | self.of_type(entry) | {HOSTNAME: name}

    def renamed(self, group: str) -> dict[str, str]:
        """Return the labels that name the group, for a group with another name."""
        return {key: group for key in self._fixed if _GROUP_KEY.search(key)}

    def unknown(self, labels: Mapping[str, str]) -> frozenset[str]:
        return frozenset(self.seen.keys() - labels.keys() - self._node_keys)


def chosen_labels(nodes: Sequence[Node]) -> dict[str, str]:
    """Return the labels that a team gave the group, as far as its nodes tell."""
    shared = _shared(nodes)
    facts = {nodes[0].instance_type, nodes[0].zone, nodes[0].name}
    return {
        key: value
        for key, value in sorted(shared.items())
        if value not in facts
        and not (_RESERVED_KEY.match(key) or depends_on_type(key))
        and not any(each.search(key) for each in (_NODE_KEY, _ZONE_KEY, _GROUP_KEY))
    }


def lasting_taints(
    nodes: Iterable[Node], pool: NodePool | None
) -> tuple[tuple[Taint, ...], tuple[Taint, ...]]:
    """Return the lasting taints that a new node may have, and those that it surely has."""
    stated = set(pool.taints if pool else ())
    decided = {(t.key, t.effect) for t in (*stated, *(pool.startup_taints if pool else ()))}

    def lasts(taint: Taint) -> bool:
        passes = taint == _MANAGED_UPGRADE or _TRANSIENT_TAINT.match(taint.key)
        return not passes and (taint.key, taint.effect) not in decided

    lasting = [stated.union(filter(lasts, taints)) for taints in {node.taints for node in nodes}]
    return tuple(sorted(set.union(*lasting))), tuple(sorted(set.intersection(*lasting)))
