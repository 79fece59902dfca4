"""Cluster Autoscaler's price score, of which the lowest wins. A pod's price here is no AWS cost."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kube_sunset.model.advice import ExpansionOption, SkippedOption
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.tables import ExpanderSettings
from kube_sunset.model.requests import CPU, EPHEMERAL_STORAGE, MEMORY, requested

# Dollars an hour for a pod's requests, or None if it cannot be priced.
PodPricing = Callable[[Resources], float | None]

# Added to both sides of the ratio, so that tiny pods do not make it explode.
STABILISATION_POD: Resources = FrozenMap({CPU: 500, MEMORY: 500 * 2**20})


def rate_pricing(settings: ExpanderSettings) -> PodPricing:
    rates = {
        CPU: settings.cpu_rate / 1000,
        MEMORY: settings.memory_rate / 2**30,
        "nvidia.com/gpu": settings.gpu_rate,
        EPHEMERAL_STORAGE: settings.storage_rate / 2**30,
    }
    return lambda requests: sum(rate * requests.get(name, 0) for name, rate in rates.items())


_GPU_UNFITNESS = 1000.0
_NEW_GROUP_PENALTY = 2
_CPUS_UP_TO_SIZE = ((2, 1), (6, 2), (20, 4), (60, 8), (200, 16))

# From the number of nodes in the cluster to a number of cpus.
PreferredNode = Callable[[int | None], float]
# From the preferred cpus and a node to at least 1, which is a perfect fit.
Unfitness = Callable[[float, Node], float]


@dataclass(frozen=True)
class Option:
    group: str
    instance_type: str
    template: Node | None
    node_price: float | None
    # The zone of each node to add.
    zones: tuple[str, ...]
    pods: tuple[Pod, ...]
    exists: bool = True


@dataclass(frozen=True)
class Ranking:
    options: tuple[ExpansionOption, ...]
    skipped: tuple[SkippedOption, ...]
    preferred_cpus: float


class _UnscorableError(Exception):
    pass


def preferred_cpus(cluster_size: int | None) -> float:
    if cluster_size is None:
        return 4
    return next((cpus for size, cpus in _CPUS_UP_TO_SIZE if cluster_size <= size), 32)


def cpu_unfitness(preferred: float, node: Node) -> float:
    cpus = node.capacity[CPU] / 1000
    return max(preferred / cpus, cpus / preferred)


def suppress(unfitness: float, node_count: int) -> float:
    """The node's size matters less, the more nodes are added at once."""
    return (unfitness - 1) * (1 - math.tanh((node_count - 1) / 15)) + 1


def rank_options(
    options: Iterable[Option],
    pricing: PodPricing,
    cluster_size: int | None,
    preferred_node: PreferredNode = preferred_cpus,
    unfitness: Unfitness = cpu_unfitness,
) -> Ranking:
    preferred = preferred_node(cluster_size)
    scored, skipped = [], []
    for option in sorted(options, key=lambda each: (each.group, each.instance_type)):
        try:
            scored.append(_score(option, pricing, lambda node: unfitness(preferred, node)))
        except _UnscorableError as why:
            skipped.append(
                SkippedOption(
                    node_group=option.group, instance_type=option.instance_type, reason=str(why)
                )
            )
    scored.sort(key=lambda each: (each.score, each.total_node_price))
    return Ranking(tuple(scored), tuple(skipped), preferred)


def _score(
    option: Option, pricing: PodPricing, unfitness_of: Callable[[Node], float]
) -> ExpansionOption:
    template, count = option.template, len(option.zones)
    if option.node_price is None or option.node_price <= 0:
        raise _UnscorableError(f"The price of {option.instance_type} is unknown.")
    if template is None:
        raise _UnscorableError("The type's shape is unknown, or too small for the DaemonSets.")
    if template.capacity.get(CPU, 0) <= 0:
        raise _UnscorableError("Its nodes have no cpu capacity.")
    if count < 1:
        raise _UnscorableError("No Pending pod would run on a new node of it.")
    pod_price = math.fsum(_pod_price(pod, pricing) for pod in option.pods)
    stabiliser = pricing(STABILISATION_POD) or 0.0
    if pod_price + stabiliser <= 0:
        raise _UnscorableError("The pods cost nothing at these rates, so there is no ratio.")

    node_price = option.node_price * count
    ratio = (node_price + stabiliser) / (pod_price + stabiliser)
    unfitness = unfitness_of(template)
    if unfitness < 1:
        raise ValueError(f"An unfitness function must return at least 1, not {unfitness}.")
    suppressed = _GPU_UNFITNESS if template.gpu_resource else suppress(unfitness, count)
    return ExpansionOption(
        node_group=option.group,
        instance_type=option.instance_type,
        zones=dict(sorted(Counter(option.zones).items())),
        exists=option.exists,
        node_count=count,
        node_price=option.node_price,
        total_node_price=node_price,
        total_pod_price=pod_price,
        ratio=ratio,
        unfitness=unfitness,
        suppressed=suppressed,
        score=suppressed * ratio * (1 if option.exists else _NEW_GROUP_PENALTY),
        pods=tuple(sorted(pod.key for pod in option.pods)),
    )


def _pod_price(pod: Pod, pricing: PodPricing) -> float:
    price = pricing(requested(pod.spec))
    if price is None:
        raise _UnscorableError(f"Pod {pod.key} cannot be priced.")
    return price
