"""Write checked stages out as the plan's steps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from kube_sunset.eviction.order import batch_numbers
from kube_sunset.model.plan import Addition, Eviction, Step
from kube_sunset.planner.assurance import proven_stages
from kube_sunset.planner.decision import Decision
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.stages import Stage
from kube_sunset.pricing.bill import Bill
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import Op

STEERED = (
    "Evict in exactly this order. It departs from the usual one, in which the scheduler would "
    "not find room for every pod and fewer nodes could go."
)
NEEDS_GONE = (
    "The nodes retired earlier must be deleted first: while they linger, they count as "
    "topology domains."
)


def write_steps(ground: Groundwork, decision: Decision) -> tuple[Step, ...]:
    if not decision.stages:
        return ()
    writer = _Writer(ground, decision)
    proven = proven_stages(ground.simulation, decision.stages)
    return tuple(map(writer.step, decision.stages, proven))


def _commonest(landed: Ints) -> Ints:
    """For each column, its commonest value."""
    votes = np.array([(landed == run).sum(axis=0) for run in landed])
    commonest: Ints = landed[votes.argmax(axis=0), np.arange(landed.shape[1])]
    return commonest


class _Writer:
    def __init__(self, ground: Groundwork, decision: Decision) -> None:
        self._ground, self._simulation = ground, ground.simulation
        result, simulation = decision.result, ground.simulation
        evicts = result.script[:, 0] == Op.EVICT
        destinations = _commonest(result.landed)[evicts].tolist()
        self._to = dict(zip(result.script[evicts, 1].tolist(), destinations, strict=True))
        self._bill = Bill.today(ground.prices)
        self._need_gone = set(result.need_empties_gone.tolist())
        self._protected = decision.problem.protected.tolist()
        self._names = [node.name for node in simulation.cluster.nodes]
        placeholders = (f"new-{number}" for number in count(1))
        self._new_names = (name for name in placeholders if name not in simulation.node_index)

    def step(self, stage: Stage, proven: bool) -> Step:
        added = tuple(map(self._addition, stage.add))
        retired = tuple(self._names[node] for node in stage.retire)
        before, self._bill = self._bill, self._bill.after(retired, added)
        needs_gone = not self._need_gone.isdisjoint(stage.evict)
        return Step(
            add=added,
            cordon=tuple(self._names[node] for node in stage.cordon),
            evict=tuple(self._evictions(stage)),
            retire=retired,
            assurance="proven" if proven and not self._simulation.cluster.partial else "simulated",
            hourly_saving=before.hourly_saving(self._bill),
            needs_retired_gone=needs_gone,
            notes=(STEERED,) * stage.steered + (NEEDS_GONE,) * needs_gone,
        )

    def _addition(self, position: int) -> Addition:
        offer, resources = self._simulation.offers[position], self._simulation.resources[:3]
        daemons = self._simulation.arrays["offer_daemons"][position].tolist()
        self._names.append(next(self._new_names))
        return Addition(
            name=self._names[-1],
            node_group=offer.group,
            instance_type=offer.instance_type,
            zone=offer.zone,
            hourly_price=round(offer.hourly_price, 6),
            new_group=offer.new_group,
            capacity_type="spot" if offer.node.is_spot else "on-demand",
            allocatable={name: offer.node.allocatable.get(name, 0) for name in resources},
            requested=dict(zip(resources, daemons, strict=False)),
        )

    def _evictions(self, stage: Stage) -> Iterator[Eviction]:
        drain, settings = self._ground.drain, self._ground.situation.policy.eviction
        pods = [self._simulation.cluster.pods[pod] for pod in stage.evict]
        batches = batch_numbers(pods, settings, drain.batch_budgets(pods))
        for position, pod, batch in zip(stage.evict, pods, batches, strict=True):
            yield Eviction(
                namespace=pod.namespace,
                name=pod.name,
                to=self._names[self._to[position]],
                node=pod.node_name,
                uid=pod.uid,
                batch=batch,
                outage=pod.key in drain.only_replicas,
                protected=self._protected[position],
            )
