"""Reduce a cluster to the relaxed problem. Whatever is left out here can only lower the bound."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from kube_sunset.model.drain import DrainReport
from kube_sunset.model.node import HOSTNAME
from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.planner.bound.problem import Bools, Hosts, Ints, Pods, Problem
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.node_unschedulable import tolerates_cordon
from kube_sunset.scheduler.simulation import Simulation

# Limits on the size of the program. The rarest selectors are dropped to stay within them.
_MOST_REACHES = 512
_MOST_FLOWS = 4000


def relax(
    situation: Situation,
    simulation: Simulation,
    drain: DrainReport,
    candidates: Collection[str],
    offers: Sequence[Offer],
) -> Problem:
    """`simulation` is in its first state, and has these offers or more after them."""
    nodes, chosen = situation.cluster.nodes, set(candidates)
    moving = _moving_pods(simulation, drain, chosen)
    reach, admits, region = _reaches(simulation, moving, len(offers))
    groups = {name: position for position, name in enumerate(situation.groups)}
    node_groups = [situation.group_by_node.get(node.name) for node in nodes]
    hosts = Hosts(
        price=np.array(
            [price or 0.0 for price in Prices(situation).by_node.values()]
            + [offer.hourly_price for offer in offers]
        ),
        room=_rooms(simulation, len(offers)),
        fewest=np.array([node.name not in chosen for node in nodes] + [0] * len(offers), float),
        most=np.array([1] * len(nodes) + [np.inf] * len(offers), float),
        region=region,
        group=np.array(
            [groups[group.name] if group else -1 for group in node_groups]
            + [groups[offer.group] for offer in offers]
        ),
    )
    pods = Pods(
        home=simulation.home[moving].astype(np.int64),
        request=simulation.requests[moving],
        reach=reach,
        rivalry=_rivalries(simulation, moving),
    )
    minimums = [
        max(0, len(group.nodes) - max(0, group.size - group.min_size))
        for group in situation.groups.values()
    ]
    limit = situation.policy.plan.max_evictions
    return Problem(hosts, pods, admits, np.array(minimums, np.int64), limit)


def _moving_pods(simulation: Simulation, drain: DrainReport, candidates: Collection[str]) -> Ints:
    leaving = {
        id(pod)
        for name in candidates
        for pod in drain.leaving[name]
        if not (drain.expendable and pod.key in drain.expendable)
    }
    return np.flatnonzero([id(pod) in leaving for pod in simulation.cluster.pods])


def _rooms(simulation: Simulation, offers: int) -> Ints:
    count, compiled = len(simulation.cluster.nodes), simulation.compiled
    resources = len(simulation.resources)
    free = simulation.free[:, :count].T.copy()
    ending = np.flatnonzero([pod.deleted is not None for pod in simulation.cluster.pods])
    ending = ending[simulation.home[ending] >= 0]
    np.add.at(free, simulation.home[ending], compiled.amounts[compiled.holds[ending], :resources])
    free[~simulation.usable[:count]] = 0
    cordoned = ~simulation.schedulable[:count]
    if cordoned.any() and not any(
        tolerates_cordon(each.spec.tolerations)
        for each in compiled.classes.all
        if not each.pod.dies_with_node
    ):
        free[cordoned] = 0
    daemons = simulation.arrays["offer_daemons"][:offers, :resources]
    rooms = np.r_[free, simulation.arrays["offer_allocatable"][:offers] - daemons]
    # No host needs more room than all pods ask for, and a limit that is absent is a huge number.
    clipped: Ints = np.clip(rooms, 0, simulation.requests.sum(axis=0))
    return clipped


def _reaches(simulation: Simulation, moving: Ints, offers: int) -> tuple[Ints, Bools, Ints]:
    """Return the reach of each pod, what each reach admits, and the region of each host."""
    compiled = simulation.compiled
    masks = np.array(compiled.masks, np.int64)[simulation.class_of[moving]]
    distinct, reach, counts = np.unique(masks, return_inverse=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")
    rank = np.argsort(commonest)[reach]
    profile = compiled.profile[: len(simulation.cluster.nodes) + offers]
    kept = min(len(distinct), _MOST_REACHES)
    while True:
        rows = [compiled.tables.mask_row(mask) for mask in distinct[commonest[:kept]]]
        anywhere = np.ones(len(compiled.tables.profiles), np.bool_)
        admits, region = np.unique([*rows, anywhere], axis=1, return_inverse=True)
        if admits.sum() <= _MOST_FLOWS:
            return np.minimum(rank, kept), admits, region.reshape(-1)[profile]
        kept //= 2


def _rivalries(simulation: Simulation, moving: Ints) -> Ints:
    classes, class_of = np.unique(simulation.class_of[moving], return_inverse=True)
    named = all(HOSTNAME in node.labels for node in simulation.cluster.nodes)
    numbers: dict[Hashable, int] = {None: -1}
    found = [
        numbers.setdefault(_rivalry(simulation.compiled.classes.all[each], named), len(numbers) - 1)
        for each in classes.tolist()
    ]
    return np.array(found, np.int64)[class_of]


def _rivalry(pods: PodClass, nodes_are_named: bool) -> Hashable:
    """Return what these pods, and their successors too, keep to themselves on a node."""
    now = pods.pod.spec
    for term in pods.spec.anti_affinity if nodes_are_named else ():
        if (
            term.topology_key == HOSTNAME
            and term.selector
            and term.selector.matches(pods.labels)
            and term.namespaces in ((), (pods.namespace,))
            and term.namespace_selector is None
            and not (term.match_label_keys or term.mismatch_label_keys)
        ):
            return pods.namespace, term.selector
    for container in pods.spec.containers:
        for port in container.host_ports:
            if any(port in each.host_ports for each in now.containers):
                return port
    return None
