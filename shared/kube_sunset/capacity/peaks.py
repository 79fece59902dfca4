"""Demand rises to a peak, and every workload that can roll out today still does so."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kube_sunset.capacity.forecast import Peak
from kube_sunset.capacity.future import Future
from kube_sunset.capacity.scenario import MOST_PODS_FOR_EVERY_ORDER, Demand, Event, Scenario
from kube_sunset.model.reasons import Code
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints, positions
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, Script, Scripts, operations, run_trials, script_of

_SHUFFLES = 2
_ROLLOUT_RUNS = 4
# A peak has a margin, which absorbs a placement that fails rarely.
_OUTCOMES_WITH_MARGIN = 6
_REMEMBERED_SEEDS = 32
# On a large cluster, these many of the largest pods stand for those with no rules of their own.
_LARGEST_ROLLED = 200


@dataclass(frozen=True)
class _Moment:
    name: str
    # By pod.
    running: Mask
    # The running pods of the workloads that must surge and can today.
    surging: Mask


class Peaks(Scenario):
    """At each moment the replicas come and go, and then every Deployment rolls out."""

    replicas_are_alike = False
    may_add_room = True

    def __init__(
        self, rollouts: "Rollouts", code: Code, purpose: str, moments: Sequence[_Moment]
    ) -> None:
        super().__init__(rollouts.simulation, rollouts.fixed)
        self.code, self.purpose, self._rollouts, self._moments = code, purpose, rollouts, moments
        # A search tries many fleets with the same orders.
        self._events: dict[Hashable, list[Event]] = {}
        self.optional = ~np.array([rollouts.fixed, np.any([m.surging for m in moments], axis=0)])

    @classmethod
    def of(
        cls, situation: Situation, simulation: Simulation, future: Future | None
    ) -> list["Peaks"]:
        """Return the rollouts of this moment and the peaks, each if it asks anything."""
        if future is None:
            return []
        rollouts, forecast = Rollouts(situation, simulation, future), future.forecast
        now = rollouts.moment("a rollout", forecast.now)
        peaks = [rollouts.moment(_name(peak), peak.replicas) for peak in forecast.peaks]
        found = [cls(rollouts, Code.ROLLOUT, "for rollouts", [now])] if now.surging.any() else []
        # Pods that an autoscaler provides for ask no room, but may take that of a rollout.
        matters = rollouts.fixed | now.surging.any()
        if any((each.running & ~now.running & matters).any() for each in peaks):
            found.append(cls(rollouts, Code.PEAK, "for the peak", peaks))
            for each in found:
                each.outcomes = _OUTCOMES_WITH_MARGIN
        return found

    def events(self, pods: Mask) -> Iterator[Event]:
        simulation = self.simulation
        # A Pending pod that has no place cannot roll out.
        waiting = self._rollouts.now & (simulation.where == NOWHERE)
        is_swapped = simulation.node_count > len(simulation.cluster.nodes)
        key = pods.tobytes(), waiting.tobytes(), is_swapped
        if key not in self._events:
            new = pods & self._rollouts.is_next_revision
            self._events[key] = [
                Event(
                    each.name,
                    positions(each.running & pods | new),
                    _once(partial(self._scripts, each, pods.copy(), waiting, is_swapped)),
                )
                for each in self._moments
                if (each.running & pods).any()
            ]
        yield from self._events[key]

    def demands(self, excused: Mask) -> Iterator[Demand]:
        for moment in self._moments:
            running, surging = moment.running & ~excused[0], moment.surging & ~excused[1]
            yield Demand(moment.name, running, surging=surging & running, exact=True)

    def _scripts(
        self,
        moment: _Moment,
        pods: Mask,
        waiting: Mask,
        is_swapped: bool,
        seed: int,
        thorough: bool,
    ) -> Iterator[Scripts]:
        """The large pods come last, and then those with rules about other pods."""
        simulation, rollouts, rng = self.simulation, self._rollouts, np.random.default_rng(seed)
        here = pods & rollouts.now
        surplus, extra = positions(here & ~moment.running), positions(pods & moment.running & ~here)
        rolling = pods & moment.running & ~waiting

        def script(leaving: Ints, arriving: Ints) -> Scripts:
            rolls = rollouts.script(rolling, moment.surging, rng, thorough=thorough)
            scaling = operations(Op.REMOVE, leaving), operations(Op.EVICT, arriving)
            return script_of(*scaling, rolls)[None]

        # Those that could go to an autoscaled group take the room of the others, if they are first.
        extra = extra[np.lexsort((rollouts.size[extra], rollouts.fixed[extra]))]
        yield script(surplus, extra)
        if thorough and (has_rules := simulation.constraints.depends_on_pods[extra]).any():
            yield script(surplus, extra[np.argsort(has_rules, kind="stable")])
        # Among new types, the search could find a fleet that suits those two orders alone. So
        # demand also falls to its least, and comes back in any order.
        if thorough and is_swapped and len(extra):
            again = positions(rolling & here & rollouts.above_least)
            for _ in range(_SHUFFLES):
                yield script(np.r_[surplus, again], ints(rng.permutation(np.r_[again, extra])))


class Rollouts:
    """Which pods an autoscaler provides for, and how the Deployments roll out."""

    def __init__(self, situation: Situation, simulation: Simulation, future: Future) -> None:
        self.simulation, self._future = simulation, future
        self._workloads = workloads = future.forecast.workloads
        count = len(simulation.pods)
        self.fixed = ~future.provided_for(situation, simulation)
        self.size = (simulation.requests / simulation.allocatable.max(axis=1, initial=1)).sum(
            axis=1
        )
        # By pod, its workload and its place among that workload's replicas.
        self._workload, self._rank = np.full((2, count), -1, np.int32)
        pods = [pod for each in future.replicas for pod in each]
        lengths = [*map(len, future.replicas)]
        self._workload[pods] = np.repeat(range(len(lengths)), lengths)
        self._rank[pods] = [rank for length in lengths for rank in range(length)]
        self.is_next_revision = np.isin(
            range(count), [p for each in future.next_revision.values() for p in each]
        )
        self.now = (
            (np.arange(count) < len(situation.cluster.pods))
            & ~simulation.terminating
            & ~simulation.dies_with_node
        )
        least = [each.autoscaler.min_replicas if each.autoscaler else count for each in workloads]
        self.above_least = self._rank >= self._of_workload(least, count)
        self._rolls = self._of_workload([each.rolls_out for each in workloads], False)
        self._can_today = np.ones(count, np.bool_)
        self._can_today = self._roll_today(situation.seed)

    def moment(self, name: str, replicas: Ints) -> _Moment:
        running = np.where(
            self._workload < 0, self.now, self._rank < self._of_workload(replicas, 0)
        )
        must = [w.must_surge(n) for w, n in zip(self._workloads, replicas.tolist(), strict=True)]
        return _Moment(
            name, running, running & self._of_workload(must, False) & self.fixed & self._can_today
        )

    def script(
        self, pods: Mask, surging: Mask, rng: np.random.Generator, *, thorough: bool
    ) -> Script:
        """Roll the workloads out one after the other. Those that need not surge move pods about."""
        chosen = positions(pods & (self._rolls if thorough else surging))
        if not thorough:
            has_rules = self.simulation.constraints.depends_on_pods[chosen]
            plain = chosen[~has_rules & (self._rank[chosen] == 0)]
            chosen = np.r_[chosen[has_rules], self._largest(plain)]
        turn = rng.permutation(len(self._workloads))[self._workload[chosen]]
        chosen = chosen[np.lexsort((rng.random(len(chosen)), turn))]
        revised = np.isin(self._workload[chosen], [*self._future.next_revision]) & surging[chosen]
        parts = [operations(Op.SURGE, chosen[~revised])]
        for pod in chosen[revised].tolist():
            new = self._future.next_revision[self._workload[pod]][self._rank[pod]]
            parts.append(ints([[Op.EVICT, new], [Op.REMOVE, pod]]))
        return script_of(*parts)

    def _largest(self, pods: Ints) -> Ints:
        """Of each reach, its largest by cpu and by memory, and the largest of all."""
        requests, reach = self.simulation.requests[pods], self.simulation.constraints.reach[pods]
        found = [pods[np.argsort(-self.size[pods], kind="stable")[:_LARGEST_ROLLED]]]
        for resource in requests.T:
            order = np.argsort(-resource, kind="stable")
            found.append(pods[order][np.unique(reach[order], return_index=True)[1]])
        return ints(np.unique(np.concatenate(found)))

    def _roll_today(self, seed: int) -> Mask:
        """A rollout that is stuck today asks nothing of a plan."""
        simulation, now = self.simulation, self.moment("", self._future.forecast.now)
        rng, runs = (
            np.random.default_rng(seed),
            _ROLLOUT_RUNS if len(simulation.pods) <= MOST_PODS_FOR_EVERY_ORDER else 1,
        )
        stuck = np.ones(len(self._workloads) + 1, np.bool_)
        pods = now.surging & (simulation.where != NOWHERE)
        of_new = {pod: at for at, each in self._future.next_revision.items() for pod in each}
        for run in range(runs):
            script = self.script(pods, now.surging, rng, thorough=runs > 1)
            failed = script[run_trials(simulation, script, 1, seed + run).strandings > 0, 1]
            stuck &= np.isin(
                range(len(stuck)), [of_new.get(p, self._workload[p]) for p in failed.tolist()]
            )
        can: Mask = ~stuck[self._workload]
        return can

    def _of_workload(self, values: Any, otherwise: Any) -> NDArray[Any]:
        by_pod: NDArray[Any] = np.append(values, otherwise).astype(type(otherwise))[self._workload]
        return by_pod


def _once(
    orders: Callable[[int, bool], Iterator[Scripts]],
) -> Callable[[int, bool], list[Scripts]]:
    return lru_cache(_REMEMBERED_SEEDS)(lambda seed, thorough: [*orders(seed, thorough)])


def _name(peak: Peak) -> str:
    return f"the peak of {peak.at:%a %d %b, %H:%M} UTC" if peak.at else "the estimated peak"
