"""What the rules need to know of the cluster beyond the pod that they judge."""

from collections import Counter, defaultdict
from functools import cached_property

from kube_sunset.drain.cohorts import Cohort
from kube_sunset.model.admission import Quota
from kube_sunset.model.autoscaling import LimitRange
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.policy.software import OPERATORS, SCRATCH, Operator
from kube_sunset.model.selectors import Selector
from kube_sunset.model.situation import Situation
from kube_sunset.model.storage import StorageClass
from kube_sunset.model.workloads import Controller


def ordinal_order(pod: Pod) -> tuple[int, str]:
    """Sorts one StatefulSet's pods by number, since their names differ in nothing else."""
    return len(pod.name), pod.name


class Facts:
    def __init__(self, situation: Situation) -> None:
        self.cluster = situation.cluster
        self.settings = situation.policy.drain
        self.now = situation.now
        self.unread_kinds = self.cluster.absent_kinds | self.cluster.forbidden_kinds
        self.may_add_nodes = situation.policy.plan.replace
        self.estimates_peak = situation.policy.plan.demand == "peak" and situation.history is None
        exempt = self.settings.builtin_exemptions
        self._scratch = self.settings.scratch_volumes + (SCRATCH if exempt else ())
        self._operators = self.settings.operators + tuple(
            each for each in OPERATORS if exempt or each.evicted in ("fatal", "holds-data")
        )
        self._scratch_by_spec: dict[PodSpec, dict[str, str]] = {}
        self._operator_by_traits: dict[object, Operator | None] = {}
        self._label_keys = {key for each in self._operators for key in each.labels}
        # By a pod's constraints: a node that suits them and lacks a driver.
        self.driverless_by_constraints: dict[object, Node | None] = {}

    def scratch_volumes(self, spec: PodSpec) -> dict[str, str]:
        """Return the software that each of a pod's scratch volumes belongs to."""
        if spec not in self._scratch_by_spec:
            self._scratch_by_spec[spec] = {
                volume: each.name for each in self._scratch for volume in each.volumes_in(spec)
            }
        return self._scratch_by_spec[spec]

    def operator(self, cohort: Cohort) -> Operator | None:
        """Labels can show that an eviction is fatal. Only an owner shows that it is not."""
        pod = cohort.pod
        owner = None if cohort.built_in_kind else pod.owner or pod.other_owner
        if owner is None and self._label_keys.isdisjoint(pod.labels):
            return None
        key = (owner, pod.labels)
        if key not in self._operator_by_traits:
            fitting = (
                each
                for each in self._operators
                if each.made(owner) or (each.evicted == "fatal" and each.marks(pod.labels))
            )
            self._operator_by_traits[key] = next(fitting, None)
        return self._operator_by_traits[key]

    def follows_karpenter(self, pod: Pod) -> bool:
        node = self.cluster.node_by_name[pod.node_name]
        return self.settings.builtin_exemptions and node.is_karpenter

    @cached_property
    def pods_by_owner(self) -> Counter[tuple[str, str, str]]:
        """How many pods there are of each kind, namespace and name of owner."""
        return Counter(
            (pod.owner.kind, pod.namespace, pod.owner.name)
            for pod in self.cluster.pods
            if pod.owner and not pod.deleted
        )

    @cached_property
    def pod_owners(self) -> set[tuple[str, str]]:
        """The namespace and name of each pod that owns others."""
        return {(space, name) for kind, space, name in self.pods_by_owner if kind == "Pod"}

    @cached_property
    def short_of_pods(self) -> dict[str, list[Controller]]:
        """By namespace, the controllers that have made fewer pods than they want."""
        found = defaultdict(list)
        for each in self.cluster.controllers:
            made = self.pods_by_owner[each.kind, each.namespace, each.name]
            if (
                each.template
                and each.kind not in ("DaemonSet", "Deployment")
                and made < (each.replicas or 0)
            ):
                found[each.namespace].append(each)
        return found

    @cached_property
    def quotas(self) -> dict[str, list[Quota]]:
        found = defaultdict(list)
        for quota in self.cluster.quotas:
            found[quota.namespace].append(quota)
        return found

    @cached_property
    def limit_ranges(self) -> dict[str, list[LimitRange]]:
        found = defaultdict(list)
        for each in self.cluster.limit_ranges:
            found[each.namespace].append(each)
        return found

    @cached_property
    def storage_classes(self) -> dict[str | None, StorageClass]:
        """By the name in a claim. None is the default."""
        return {
            name: each
            for each in self.cluster.storage_classes
            for name in ((each.name, None) if each.is_default else (each.name,))
        }

    @cached_property
    def nodes_without_driver(self) -> dict[str, list[Node]]:
        """For each CSI driver that some node has, the Ready nodes that lack it."""
        nodes = self.cluster.nodes
        ready = [node for node in nodes if node.is_ready and not node.is_fargate]
        return {
            driver: [node for node in ready if driver not in (node.csi_drivers or ())]
            for driver in {driver for node in nodes for driver in node.csi_drivers or ()}
        }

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
        classes = self.storage_classes.items()
        return {name: each.name for name, each in classes if each.provisioner in limited}

    @cached_property
    def shunned_across_namespaces(self) -> set[Selector]:
        """The selectors of the anti-affinity terms that choose namespaces by their labels."""
        return {
            term.selector
            for pod in self.cluster.pods
            for term in pod.spec.anti_affinity
            if term.selector and term.namespace_selector and term.namespace_selector.requirements
        }
