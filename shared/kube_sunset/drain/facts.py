"""What the rules need to know of the cluster beyond the pod that they judge."""

from collections import defaultdict
from functools import cached_property

from kube_sunset.model.pod import Pod
from kube_sunset.model.selectors import Selector
from kube_sunset.model.situation import Situation


def ordinal_order(pod: Pod) -> tuple[int, str]:
    """Sorts one StatefulSet's pods by number, since their names differ in nothing else."""
    return len(pod.name), pod.name


class Facts:
    def __init__(self, situation: Situation) -> None:
        self.cluster = situation.cluster
        self.settings = situation.policy.drain
        self.now = situation.now
        self.unread_kinds = self.cluster.absent_kinds | self.cluster.forbidden_kinds

    @cached_property
    def users_by_claim(self) -> dict[str, list[Pod]]:
        users = defaultdict(list)
        for pod in self.cluster.pods:
            if pod.claims and pod.node_name and not pod.deleted:
                for name in set(pod.claims):
                    users[f"{pod.namespace}/{name}"].append(pod)
        return users

    @cached_property
    def first_unready(self) -> dict[tuple[str, str], Pod]:
        """By namespace and StatefulSet, its lowest-numbered pod that is not Ready."""
        unready = [pod for pod in self.cluster.pods if not pod.ready]
        return {
            (pod.namespace, pod.owner.name): pod
            for pod in sorted(unready, key=ordinal_order, reverse=True)
            if pod.owner and pod.owner.kind == "StatefulSet"
        }

    @cached_property
    def scarce_storage_classes(self) -> dict[str | None, str]:
        """The classes whose volumes can run out, by the name in a claim. None is the default."""
        limited = {"", "kubernetes.io/no-provisioner", *self.cluster.capacity_drivers}
        return {
            name: each.name
            for each in self.cluster.storage_classes
            if each.provisioner in limited
            for name in ((each.name, None) if each.is_default else (each.name,))
        }

    @cached_property
    def shunned_across_namespaces(self) -> set[Selector]:
        """The selectors of the anti-affinity terms that choose namespaces by their labels."""
        return {
            term.selector
            for pod in self.cluster.pods
            for term in pod.spec.anti_affinity
            if term.selector and term.namespace_selector and term.namespace_selector.requirements
        }
