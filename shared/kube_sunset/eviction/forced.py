"""The `force` source: the pods of a node that is going whatever we do."""

from kube_sunset.eviction.ranking import FORCE, Entry
from kube_sunset.eviction.round import Round
from kube_sunset.model.reasons import Code

# These rules ask whether a pod is better left where it is, which is no longer a choice.
_MOOT = {
    Code.SYSTEM_POD,
    Code.MIN_REPLICAS,
    Code.ONLY_REPLICA,
    Code.NOT_MODELLED,
    Code.NO_DRIVER,
    Code.UNREADABLE,
}


def leave_going_nodes(round: Round) -> None:
    entries = []
    for name, departure in round.going.items():
        # With days of notice, somebody can still save the data on the node's disk.
        holds = round.holds(
            name, _MOOT | ({Code.LOCAL_STORAGE} if departure.is_imminent else set())
        )
        leaving = {pod.key for pod in round.drain.leaving[name]}
        for pod in round.situation.cluster.pods_by_node[name]:
            if pod.deleted or pod.dies_with_node:
                continue
            if hold := holds.get(pod.key):
                round.pass_over(pod, f"{hold.message} It ends with its node.")
            elif pod.key in leaving or pod.owner:
                entries.append(Entry(pod, departure.message, FORCE))
    if entries:
        round.add(entries)
