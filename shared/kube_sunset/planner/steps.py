"""Write checked steps out as the plan's steps."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from kube_sunset.eviction.order import batch_numbers
from kube_sunset.model.plan import Addition, Eviction, Step
from kube_sunset.planner import tuning
from kube_sunset.planner.groups import with_zonal_groups
from kube_sunset.planner.solution import Solution
from kube_sunset.planner.validate import PlannedStep
from kube_sunset.pricing.bill import Bill
from kube_sunset.scheduler.arrays import Ints
from kube_sunset.scheduler.guarantee import always_placed
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op

STEERED = "Evict in exactly this order. In the usual one, some pods would find no room."
NEEDS_GONE = (
    "The nodes retired earlier must be deleted first: while they linger, they count as "
    "topology domains."
)


def write_steps(solution: Solution) -> tuple[Step, ...]:
    if not solution.steps:
        return ()
    writer = _Writer(solution)
    proven = _proven(solution.problem.simulation, solution.steps)
    offers = solution.problem.simulation.offers
    added = [offers[offer] for step in solution.steps for offer in step.add]
    zonal = solution.problem.new_groups.zonal(added) if added else ()
    return with_zonal_groups([*map(writer.step, solution.steps, proven)], zonal)


def _commonest(landed: Ints) -> Ints:
    """For each column, its commonest value."""
    votes = np.array([(landed == run).sum(axis=0) for run in landed])
    commonest: Ints = landed[votes.argmax(axis=0), np.arange(landed.shape[1])]
    return commonest


class _Writer:
    def __init__(self, solution: Solution) -> None:
        problem = solution.problem
        self._problem, self._simulation = problem, problem.simulation
        result, simulation = solution.validation, problem.simulation
        evicts = result.script[:, 0] == Op.EVICT
        destinations = _commonest(result.landed)[evicts].tolist()
        self._to = dict(zip(result.script[evicts, 1].tolist(), destinations, strict=True))
        self._bill = Bill.today(problem.prices)
        self._need_gone = set(result.need_empties_gone.tolist())
        self._protected = solution.problem.protected.tolist()
        self._names = [node.name for node in simulation.cluster.nodes]
        placeholders = (f"new-{number}" for number in count(1))
        self._new_names = (name for name in placeholders if name not in simulation.node_index)

    def step(self, step: PlannedStep, proven: bool) -> Step:
        added = tuple(map(self._addition, step.add))
        retired = tuple(self._names[node] for node in step.retire)
        before, self._bill = self._bill, self._bill.after(retired, added)
        needs_gone = not self._need_gone.isdisjoint(step.evict)
        return Step(
            add=added,
            cordon=tuple(self._names[node] for node in step.cordon),
            evict=tuple(self._evictions(step)),
            retire=retired,
            assurance="proven" if proven and not self._simulation.cluster.partial else "simulated",
            hourly_saving=before.hourly_saving(self._bill),
            needs_retired_gone=needs_gone,
            notes=(STEERED,) * step.steered + (NEEDS_GONE,) * needs_gone,
        )

    def _addition(self, position: int) -> Addition:
        offer, resources = self._simulation.offers[position], self._simulation.resources[:3]
        daemons = (self._simulation.offer_allocatable - self._simulation.offer_room)[
            position
        ].tolist()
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

    def _evictions(self, step: PlannedStep) -> Iterator[Eviction]:
        drain, settings = self._problem.drain, self._problem.situation.policy.eviction
        pods = [self._simulation.cluster.pods[pod] for pod in step.evict]
        batches = batch_numbers(pods, settings, drain.batch_budgets(pods))
        for position, pod, batch in zip(step.evict, pods, batches, strict=True):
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


def _proven(simulation: Simulation, steps: Sequence[PlannedStep]) -> list[bool]:
    """Whether each step holds in any order, whatever nodes the scheduler picks.

    Every earlier pod may have landed anywhere, except on nodes that came after it.
    """
    waiting = simulation.waiting.tolist()
    moved: list[int] = []
    first_fresh, moved_before_fresh = simulation.node_count, 0
    proven = []
    with simulation.tentatively():
        for step in steps:
            if len(moved) > tuning.MOST_EVICTIONS_TO_PROVE:
                proven.append(not step.evict)
                continue
            if step.add:
                first_fresh, moved_before_fresh = simulation.node_count, len(moved)
            for offer in step.add:
                simulation.add(offer)
            for node in step.cordon:
                simulation.cordon(node)
            nodes = simulation.open
            fresh = nodes & (np.arange(len(nodes)) >= first_fresh)
            proven.append(
                always_placed(simulation, step.evict, fresh, moved[moved_before_fresh:] + waiting)
                or always_placed(simulation, step.evict, nodes, moved + waiting)
            )
            moved += step.evict
    return proven
