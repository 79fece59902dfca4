"""Whether a fleet holds every scenario, and what it lacks if it does not."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from kube_sunset.capacity.needs import Need, needs_of, usable_hosts
from kube_sunset.capacity.scenario import MOST_PODS_FOR_EVERY_ORDER, Demand, Event, Scenario
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted, listed
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints, positions
from kube_sunset.scheduler.rejections import plugin_refusals
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import LEFT_OUT, Op, Script, follow, run_each, script_of

_NAMED = 10


@dataclass(frozen=True)
class Shortfall:
    """Pods that found no place in an event."""

    pods: Ints
    # What would have helped the first of them, with what the fleet has of it as `at_least`.
    had: Need
    missing: float


class _Duty:
    """What one scenario asks of a plan, given what today's fleet can do."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        # [whether it is a surge, pod]
        self.required = ~scenario.optional
        # By the events that today's fleet lacks the room for, the pods that are stranded.
        self.short: dict[str, Ints] = {}
        self.left_out = np.zeros(len(scenario.simulation.pods), np.bool_)
        self.demands: list[Demand] = []

    def owed(self, script: Script) -> Mask:
        """For operations on pods, whether each must succeed."""
        owed: Mask = self.required[(script[:, 0] == Op.SURGE).astype(int), script[:, 1]]
        return owed

    def excuse(self, event: Event, failed: Script) -> None:
        class_of = self.scenario.simulation.class_of
        for surge in (0, 1):
            pods = failed[np.equal(failed[:, 0] == Op.SURGE, surge), 1]
            if surge or self.scenario.replicas_are_alike:
                pods = event.pods[np.isin(class_of[event.pods], class_of[pods])]
            self.required[surge, pods] = False


class Capacity:
    """Make it while the simulation shows the cluster before the plan, which always holds.

    A pod that no amount of room would give a place is *excused*, and vetoes nothing. Where
    today's fleet lacks the room already, the groups concerned are *frozen*: they must stay.
    """

    def __init__(
        self, situation: Situation, simulation: Simulation, scenarios: Sequence[Scenario]
    ) -> None:
        self._simulation, self._seed = simulation, situation.seed
        self.scenarios = tuple(scenarios)
        self._thorough = len(simulation.pods) <= MOST_PODS_FOR_EVERY_ORDER
        self._duties = {scenario: self._measured(scenario) for scenario in scenarios}
        # By node name.
        self.frozen: dict[str, tuple[Reason, ...]] = {}
        self.warnings: list[str] = []
        frozen = np.zeros(simulation.node_count, np.bool_)
        for duty in self._duties.values():
            self._warn_of_excused(duty)
            frozen |= self._freeze(situation, duty)
        self._frozen = positions(frozen & simulation.open)
        self._frozen_room = simulation.free[:, self._frozen]
        self._confined = self._confined_to(frozen)

    def __bool__(self) -> bool:
        return bool(self.scenarios)

    @property
    def purpose(self) -> str:
        return " and ".join(dict.fromkeys(scenario.purpose for scenario in self.scenarios))

    def without(self, codes: Collection[Code]) -> "Capacity":
        fewer = copy(self)
        fewer.scenarios = tuple(each for each in self.scenarios if each.code not in codes)
        return fewer

    def only(self, scenario: Scenario) -> "Capacity":
        fewer = copy(self)
        fewer.scenarios = (scenario,)
        return fewer

    def excused(self, scenario: Scenario) -> Ints:
        duty = self._duties[scenario]
        return ints(
            np.union1d(
                positions((~duty.required & ~scenario.optional).any(axis=0) | duty.left_out),
                scenario.unprotected,
            )
        )

    def needs(self, pods: Mask, hosts: Mask, *, exact: bool = False) -> list[Need]:
        """The demand of these pods, with only the greatest need of each set of hosts."""
        greatest: dict[bytes, Need] = {}
        for scenario, demand in ((s, d) for s in self.scenarios for d in self._duties[s].demands):
            if demand.exact or not exact:
                for need in needs_of(scenario, demand, pods, hosts, exact=exact):
                    known = greatest.setdefault(need.weights.tobytes(), need)
                    greatest[need.weights.tobytes()] = max(known, need, key=lambda n: n.at_least)
        return [*greatest.values()]

    def shortfall(self, pods: Mask | None = None, seed: int = 0) -> Shortfall | None:
        """Judge the fleet that the simulation shows, for these pods or for all, and leave it so."""
        simulation = self._simulation
        pods = np.ones(len(simulation.pods), np.bool_) if pods is None else pods
        if self._takes_frozen_room():
            duty = next(duty for duty in self._duties.values() if duty.short)
            nothing = np.zeros(len(simulation.host_room))
            return Shortfall(ints(), Need(nothing, 0, duty.scenario, min(duty.short)), 0)
        for duty in map(self._duties.__getitem__, self.scenarios):
            for event in duty.scenario.events(pods):
                if not duty.required[:, event.pods].any():
                    continue
                for script, landed, failed in self._failures(event, seed):
                    failed = failed[duty.owed(script[failed])]
                    if event.name in duty.short:
                        failed = failed[~self._confined[script[failed, 1]]]
                    if len(failed):
                        return self._diagnosed(duty.scenario, event, script, landed, failed)
        return None

    def _failures(self, event: Event, seed: int) -> Iterator[tuple[Script, Ints, Ints]]:
        """Yield each run in which a pod gets no node, with the operations that failed."""
        seed += self._seed
        for scripts in event.orders(seed, self._thorough):
            landed = run_each(self._simulation, scripts, seed)
            stranded = landed == NOWHERE
            for run in positions((stranded | (landed == LEFT_OUT)).any(axis=1)):
                yield scripts[run], landed[run], positions(stranded[run])
            seed += len(scripts)

    def _diagnosed(
        self, scenario: Scenario, event: Event, script: Script, landed: Ints, failed: Ints
    ) -> Shortfall:
        simulation, constraints = self._simulation, self._simulation.constraints
        op, pod = script[failed[0]].tolist()
        pods, fleet = ints(np.unique(script[failed, 1])), simulation.hosts[simulation.open]
        hosts = constraints.hosts_for(pod) & (constraints.zone != event.lost_zone)
        request = simulation.request(pod)
        with simulation.tentatively():
            hosts &= (simulation.host_room >= request).all(axis=1, where=request > 0)
            follow(simulation, script[: failed[0]], landed[: failed[0]])
            if op != Op.SURGE:
                simulation.lift(pod)
            allowed = simulation.open & ~np.any(
                [*plugin_refusals(simulation, pod).values()], axis=0
            )
            lacking = ((request > simulation.free.T) & (request > 0))[allowed].sum(axis=0)
            if allowed.any() and constraints.tied_to_zone[pod]:
                hosts &= np.isin(constraints.zone, constraints.zone[simulation.hosts[allowed]])
        weights, missing = hosts.astype(np.float64), 1.0
        resource = int(lacking.argmax()) if allowed.any() else None
        if resource is not None:
            total = simulation.requests[:, resource].sum()
            weights *= simulation.host_room[:, resource].clip(0, total)
            missing = float(simulation.requests[pods, resource].sum())
        had = Need(weights, float(weights[fleet].sum()), scenario, event.name, resource)
        return Shortfall(pods, had, missing)

    def _measured(self, scenario: Scenario) -> _Duty:
        """Try a scenario on today's fleet, and again with endless room where it fails."""
        simulation, duty = self._simulation, _Duty(scenario)
        for event in list(scenario.events(np.ones(len(simulation.pods), np.bool_))):
            failed = self._failed(duty, event)
            if not len(failed := failed[duty.owed(failed)]):
                continue
            with simulation.tentatively():
                simulation.lift_limits()
                duty.excuse(event, self._failed(duty, event))
            failed = failed[duty.owed(failed)]
            duty.excuse(
                event, failed[self._too_large(event, failed[:, 1])] if scenario.freezes else failed
            )
            if len(failed := failed[duty.owed(failed)]):
                duty.short[event.name] = ints(np.unique(failed[:, 1]))
        duty.demands = [*scenario.demands(~duty.required)]
        return duty

    def _failed(self, duty: _Duty, event: Event) -> Script:
        rows = []
        for script, landed, failed in self._failures(event, 0):
            rows.append(script[failed])
            duty.left_out[script[landed == LEFT_OUT, 1]] = True
        return script_of(*rows)

    def _too_large(self, event: Event, pods: Ints) -> Mask:
        """Whether no other node could take each pod, even with only its DaemonSets."""
        simulation = self._simulation
        others = usable_hosts(simulation)
        others[event.lost] = others[len(simulation.cluster.nodes) :] = False
        _, examples, of_pod = np.unique(simulation.class_of[pods], True, True)
        found = []
        for pod in pods[examples].tolist():
            request, room = simulation.request(pod), simulation.host_room
            room = room[others & simulation.constraints.hosts_for(pod)]
            found.append(not (room >= request).all(axis=1, where=request > 0).any())
        return np.array(found, np.bool_)[of_pod]

    def _warn_of_excused(self, duty: _Duty) -> None:
        pods = self._simulation.pods
        keys = sorted({pods[pod].key for pod in self.excused(duty.scenario).tolist()})
        if keys and duty.scenario.freezes:
            self.warnings.append(
                f"The plan keeps room {duty.scenario.purpose}, but no amount of room would help "
                f"{counted(len(keys), 'pod')}: {listed(keys, _NAMED)}."
            )

    def _freeze(self, situation: Situation, duty: _Duty) -> Mask:
        """Return the nodes of the groups that the stranded pods could use."""
        simulation, nodes = self._simulation, self._simulation.cluster.nodes
        wanted = np.zeros(simulation.node_count, np.bool_)
        if not duty.short:
            return wanted
        stranded = np.concatenate([*duty.short.values()])
        for pod in stranded[
            np.unique(simulation.constraints.reach[stranded], return_index=True)[1]
        ]:
            wanted |= simulation.static_mask(pod)
        owners = (situation.group_by_node.get(nodes[node].name) for node in positions(wanted))
        groups = {group.name: group for group in owners if group}
        for group in groups.values():
            wanted[simulation.nodes_named(node.name for node in group.nodes)] = True
        purpose, names = duty.scenario.purpose, sorted(duty.short)
        lacks = (
            f"The cluster already lacks the room for {listed(names, _NAMED)}: a pod such as "
            f"{simulation.pods[duty.short[names[0]][0]].key} could find no place."
        )
        if duty.scenario.may_add_room and groups.keys() <= {
            each.group for each in simulation.offers
        }:
            self.warnings.append(f"{lacks} The plan changes those groups only if that ends it.")
            duty.short = {}
            return wanted & False
        reason = Reason(
            code=duty.scenario.code, message=f"Its group already lacks the room {purpose}."
        )
        frozen = [nodes[node].name for node in positions(wanted & simulation.open)]
        self.frozen |= {name: (*self.frozen.get(name, ()), reason) for name in frozen}
        self.warnings.append(
            f"{lacks} So the plan leaves {counted(len(frozen), 'node')} of those groups alone."
        )
        return wanted

    def _confined_to(self, nodes: Mask) -> Mask:
        constraints = self._simulation.constraints
        elsewhere = np.unique(constraints.node_class[: len(nodes)][~nodes])
        confined: Mask = (constraints.admits[:, elsewhere].sum(axis=1) == 0)[constraints.reach]
        return confined

    def _takes_frozen_room(self) -> bool:
        simulation, frozen = self._simulation, self._frozen
        return not (
            simulation.schedulable[frozen].all()
            and (simulation.free[:, frozen] >= self._frozen_room).all()
        )
