"""The room that a plan kept, written into it so that a later check can ask for the same."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from kube_sunset.capacity.forecast import Forecast, Peak
from kube_sunset.capacity.workloads import Workload, nodes_like
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import History, PastNode, PastWorkload, RequestPeriod, WorkloadKey
from kube_sunset.model.plan import KeptRoom, PeakReplicas, Plan
from kube_sunset.model.reasons import ObjectRef
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import ints


def kept_room(situation: Situation, forecast: Forecast | None) -> KeptRoom:
    peaks, history, varying = forecast.peaks if forecast else [], situation.history, []
    for at, each in enumerate(forecast.workloads if forecast and peaks else ()):
        replicas = tuple(int(peak.replicas[at]) for peak in peaks)
        if each.autoscaler or {*replicas} != {each.due}:
            past = history.workloads[each.row] if history and each.row is not None else None
            node = next(nodes_like(situation, past), None) if past else None
            varying.append(
                PeakReplicas(
                    workload=ObjectRef(namespace=each.namespace, kind=each.kind, name=each.name),
                    now=each.due,
                    peaks=replicas,
                    requests=past.periods[-1].requests if past and past.periods else None,
                    ran_on=node.name if node else None,
                )
            )
    settings = situation.policy.plan
    return KeptRoom(
        demand=settings.demand,
        survive=settings.survive,
        headroom=settings.headroom,
        peaks=tuple(peak.at for peak in peaks),
        workloads=tuple(varying),
    )


def keeping_room_of(plan: Plan, situation: Situation) -> Situation:
    """Ask for the room that the plan kept, or for more if the settings do.

    A plan of the first release kept none for a peak.
    """
    kept, policy = plan.kept_room or KeptRoom(), situation.policy
    room = {
        "demand": kept.demand,
        "survive": max(kept.survive, policy.plan.survive, key=("none", "node", "zone").index),
        "headroom": max(kept.headroom, policy.plan.headroom),
    }
    policy = policy.model_copy(update={"plan": policy.plan.model_copy(update=room)})
    history = situation.history or _unobserved(plan, kept, situation)
    return replace(situation, policy=policy, history=history, kept_room=kept)


def kept_peaks(kept: KeptRoom, workloads: Sequence[Workload]) -> list[Peak]:
    """A workload that the plan took to be steady, or that has outgrown it, counts as it is now."""
    recorded = {_key(each): each for each in kept.workloads}

    def replicas(workload: Workload) -> Sequence[int]:
        then = recorded.get((workload.namespace, workload.kind, workload.name))
        if then and workload.due <= max((then.now, *then.peaks)):
            return then.peaks
        return [workload.due] * len(kept.peaks)

    table = np.reshape([*map(replicas, workloads)], (len(workloads), len(kept.peaks)))
    return [Peak(at, ints(each), ints(each)) for at, each in zip(kept.peaks, table.T, strict=True)]


def _unobserved(plan: Plan, kept: KeptRoom, situation: Situation) -> History:
    """A history with no data, which still knows the workloads that have no pod to copy."""
    workloads = tuple(
        PastWorkload(
            *_key(each),
            periods=(RequestPeriod(0, FrozenMap(each.requests)),),
            nodes=(each.ran_on,) if each.ran_on else (),
        )
        for each in kept.workloads
        if each.requests is not None
    )
    return History(
        "generated",
        situation.now,
        timedelta(hours=1),
        observed=np.zeros(1, np.bool_),
        workloads=workloads,
        replicas=np.zeros((len(workloads), 1), np.uint16),
        nodes=tuple(PastNode(n.name, 0, 0, FrozenMap(), n.node_group or "") for n in plan.nodes),
    )


def _key(each: PeakReplicas) -> WorkloadKey:
    return each.workload.namespace or "", each.workload.kind, each.workload.name
