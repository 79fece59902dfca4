"""The `force` source: the pods of a node that is going whatever we do."""

from kube_sunset.eviction.ranking import FORCE, Entry
from kube_sunset.eviction.round import Round
from kube_sunset.model.reasons import Code
from kube_sunset.model.units import counted

# These rules ask whether a pod is better left where it is, which is no longer a choice.
_MOOT = {
    Code.SYSTEM_POD,
    Code.MIN_REPLICAS,
    Code.ONLY_REPLICA,
    Code.NOT_MODELLED,
    Code.NO_DRIVER,
    Code.UNREADABLE,
}
# It keeps the queue within the size of a state file.
_MOST_PODS = 4_000


def moot_rules(*, is_imminent: bool) -> set[Code]:
    """With days of notice, somebody can still save the data on the node's disk."""
    return _MOOT | ({Code.LOCAL_STORAGE} if is_imminent else set())


def leave_going_nodes(round: Round) -> None:
    entries: list[Entry] = []
    going = sorted(round.going.items(), key=lambda each: not each[1].is_imminent)
    for position, (name, departure) in enumerate(going):
        if len(entries) >= _MOST_PODS:
            round.warnings.append(
                f"A round names about {_MOST_PODS:,} pods at most, so those of "
                f"{counted(len(going) - position, 'going node')} wait for the next."
            )
            break
        holds = round.holds(name, moot_rules(is_imminent=departure.is_imminent))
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
        round.spare_hot_nodes()
    if stranded := round.landing.stranded:
        round.warnings.append(
            f"No other node has room for {counted(stranded, 'pod')} of the going nodes. "
            "Add a node first, unless an autoscaler will."
        )
