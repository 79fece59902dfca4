"""Each workload's new requests: what its usage calls for, within what the cluster allows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.autoscaling import HorizontalAutoscaler, VerticalAutoscaler
from kube_sunset.model.history import (
    MOST_REPLICAS,
    History,
    PastContainer,
    WorkloadKey,
    pack_usage,
    workload_key,
)
from kube_sunset.model.pod import Owner, Pod
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.rightsizing import ScalingAdvice
from kube_sunset.model.situation import Situation
from kube_sunset.rightsizing import horizontal
from kube_sunset.rightsizing.admission import Admission
from kube_sunset.rightsizing.horizontal import Target
from kube_sunset.rightsizing.resize import RESOURCES, Resize, running_containers
from kube_sunset.rightsizing.targets import Capping, container_policy, controlled_pods
from kube_sunset.rightsizing.usage import MARGINS, MIB, Evidence, Sizing, image_tag, whole
from kube_sunset.scheduler.arrays import Floats

# For each replica, less than this is not worth a restart.
_SMALLEST_CHANGE = {CPU: 20, MEMORY: 32 * MIB}
_REPLAYED_AT_ONCE = 1000


def recommend(situation: Situation) -> list[Resize]:
    """Return every workload that has usage: kills for memory first, then in the VPA's order."""
    history = situation.history
    if history is None or not history.containers:
        return []
    recommender = _Recommender(situation, history)
    resizes, workloads = [], recommender.workloads()
    while some := list(islice(workloads, _REPLAYED_AT_ONCE)):
        recommender.advise(some)
        resizes += some

    def urgency(resize: Resize) -> tuple[object, ...]:
        return any(s.was_killed and s.changes for s in resize.sizings), resize.priority.urgency

    return sorted(resizes, key=urgency, reverse=True)


class _Recommender:
    def __init__(self, situation: Situation, history: History) -> None:
        self.situation, self.history, self.cluster = situation, history, situation.cluster
        self.settings = situation.policy.rightsizing
        self.no_usage = pack_usage({}, history.packed_steps or len(history.observed))
        self.capping = Capping(self.cluster.limit_ranges)
        self.admission = Admission(self.cluster, history)
        self.vertical: dict[WorkloadKey, VerticalAutoscaler] = {}
        for autoscaler, pods in controlled_pods(self.cluster):
            target = autoscaler.namespace, autoscaler.target_kind, autoscaler.target_name
            self.vertical.setdefault(target, autoscaler)
            self.vertical |= {workload_key(self.cluster, pod): autoscaler for pod in pods}

    def workloads(self) -> Iterator[Resize]:
        cluster, history = self.cluster, self.history
        by_owner: dict[tuple[str, Owner | None], list[Pod]] = defaultdict(list)
        for pod in cluster.pods:
            if not pod.deleted:
                by_owner[pod.namespace, pod.owner].append(pod)
        pods: dict[WorkloadKey, list[Pod]] = defaultdict(list)
        for owned in by_owner.values():
            pods[workload_key(cluster, owned[0])] += owned
        past: dict[int, dict[str, PastContainer]] = defaultdict(dict)
        for container in history.containers:
            past[container.workload][container.name] = container
        scalers = {
            (each.namespace, each.target_kind, each.target_name): each
            for each in cluster.horizontal_autoscalers
        }
        for row, containers in sorted(past.items()):
            namespace, kind, name = key = history.workloads[row].key
            if self.settings.namespaces and namespace not in self.settings.namespaces:
                continue
            controller, own = cluster.controller(namespace, Owner(kind, name)), pods[key]
            if own:
                spec = own[-1].spec
            elif controller and controller.template:
                spec = controller.template
            else:
                continue
            # An HPA may scale an operator's object, which passes the replicas on.
            above = controller and (controller.owner or controller.other_owner)
            scaler = scalers.get(key) or (
                above and scalers.get((namespace, above.kind, above.name))
            )
            maker = controller or cluster.controller(namespace, own[-1].owner)
            template = maker.template if maker else None
            yield Resize(key, row, containers, own, controller, spec, template, scaler or None)

    def advise(self, resizes: Sequence[Resize]) -> None:
        paired, wanted = [], list[Floats]()
        for resize in resizes:
            used = self._size(resize)
            if resize.scaler and any(s.changes for each in resize.targets for s in each.sizings):
                paired.append((resize, resize.scaler))
                wanted += horizontal.wanted_replicas(resize.scaler, resize.targets, used)
        if paired:
            twice = [scaler for _, scaler in paired for _ in range(2)]
            replayed = horizontal.replay(twice, wanted, self.history.step)
            for (resize, scaler), *both in zip(paired, replayed[::2], replayed[1::2], strict=True):
                self._record_replay(resize, scaler, *both)
        for resize in resizes:
            resize.targets = []  # their series are most of the memory

    def _size(self, resize: Resize) -> dict[str, Floats]:
        """Return the cpu that all replicas used, by container."""
        spec, used = resize.spec, {}
        guaranteed = all(
            0 < each.milli_requests.get(name, 0) == each.milli_limits.get(name)
            for each in spec.containers + spec.init_containers
            for name in RESOURCES
        )
        # Fargate makes a node of the size that the pod requests.
        nodes = (self.cluster.node_by_name.get(pod.node_name) for pod in resize.pods)
        on_fargate = any(node and node.is_fargate for node in nodes)
        heaps = dict(resize.controller.heaps if resize.controller else ())
        killed = {s.name for p in resize.pods for s in p.statuses if s.oom_killed_after is not None}
        for name, container in running_containers(spec).items():
            past = resize.past.get(name) or PastContainer(resize.row, name, self.no_usage)
            evidence = Evidence(
                self.situation,
                self.history,
                past,
                self.history.usage_of(past),
                container,
                runtime=heaps.get(name),
                guaranteed=guaranteed or on_fargate,
                killed_now=name in killed,
            )
            resize.sizings += map(evidence.sizing, RESOURCES)
            used[name] = evidence.usage.cpu_total
        for sizing in resize.sizings:
            self._drop_if_small(sizing)
        self._defer_to_others(resize)
        self._settle(resize, guaranteed=guaranteed)
        if resize.scaler:
            # Only a raise that is sure to be advised may count as room for a rise in load.
            self._pair_with_targets(resize, resize.scaler, used)
            self._settle(resize, guaranteed=guaranteed)
        for resource in RESOURCES:
            self.admission.check_whole_pod(resize, resource)
        self.admission.check_quotas(resize)
        for target in resize.targets:
            target.follow_requests()
        return used

    def _settle(self, resize: Resize, *, guaranteed: bool) -> None:
        for sizing in resize.sizings:
            if sizing.changes:
                self.admission.keep_within_limits(resize, sizing, guaranteed=guaranteed)
                self._drop_if_small(sizing)

    def _defer_to_others(self, resize: Resize) -> None:
        """Advise no edit that something else sets, or is changing now."""
        stated = running_containers(resize.template) if resize.template else None
        versions = [running_containers(spec) for spec in {pod.spec for pod in resize.pods}]
        unseen_scaler = (
            not (resize.scaler or self.cluster.has_read("HorizontalPodAutoscaler"))
            and resize.key[1] not in ("DaemonSet", "CronJob")
            and len({*self.history.replicas[resize.row, self.history.observed].tolist()} - {0}) > 1
        )
        for sizing in resize.sizings:
            container, resource = sizing.container, sizing.resource
            if vertical := self.vertical.get(resize.key):
                self._defer_to_vpa(resize, sizing, vertical)
            if (
                resource in resize.spec.pod_milli_requests
                or resource in resize.spec.pod_milli_limits
            ):
                sizing.withhold(
                    "pod-level", f"The pod has {resource} of its own, in spec.resources."
                )
            if stated is not None and container.name not in stated:
                message = "A webhook adds this container, so change it in the webhook's settings."
                sizing.withhold("injected", message)
            request = container.milli_requests.get(resource)
            limit = container.milli_limits.get(resource)
            others = (each.get(container.name, container) for each in (*versions, stated or {}))
            if any(
                each.milli_requests.get(resource, request) != request
                or (limit and each.milli_limits.get(resource, limit) != limit)
                or image_tag(each.image) != image_tag(container.image)
                for each in others
            ):
                sizing.withhold(
                    "recent-change",
                    "Its pods and its template differ in image, request or limit: a rollout is "
                    "under way, or something resizes the pods.",
                )
            if resize.controller and resize.controller.paused:
                message = "Its rollout is paused, so no pod would get a new request."
                sizing.withhold("recent-change", message)
            if resource == MEMORY and not (resize.controller and resize.controller.template):
                message = f"Its {resize.key[1]} was not read, so a heap setting would go unseen."
                sizing.forbid_cut("heap", message)
            if unseen_scaler:
                message = "Its replicas vary, and no HorizontalPodAutoscalers were read."
                sizing.withhold("hpa", message)

    def _defer_to_vpa(self, resize: Resize, sizing: Sizing, vertical: VerticalAutoscaler) -> None:
        name, resource = sizing.container.name, sizing.resource
        advised = self.capping.apply(vertical, resize.spec.containers).get(name)
        if advised and resource in advised.target:
            sizing.vpa_target = whole(resource, advised.target[resource])
        policy = container_policy(vertical, name)
        controlled = (
            RESOURCES if policy.controlled_resources is None else policy.controlled_resources
        )
        if vertical.mode != "Off" and not policy.off and resource in controlled:
            message = f"VerticalPodAutoscaler {vertical.name} sets it, and would undo an edit."
            sizing.withhold("vpa", message)

    def _pair_with_targets(
        self, resize: Resize, scaler: HorizontalAutoscaler, used: Mapping[str, Floats]
    ) -> None:
        metrics = [(at, each) for at, each in enumerate(scaler.metrics) if each.target_utilization]
        for position, metric in metrics:
            counted = horizontal.counted_by(metric, resize.sizings)
            total = sum((used[each.container.name] for each in counted), np.zeros(1))
            others = (horizontal.counted_by(m, counted) for at, m in metrics if at != position)
            if metric.resource != CPU:
                why = "scales on its utilisation, so a new request would change the replicas"
            elif any(others):
                why = "has two targets that count this container"
            elif not all(each.request for each in counted):
                why = "cannot work while a container has no cpu request, and would start to"
            elif any(each.needed is None for each in counted) or np.isnan(total).all():
                why = "counts a container whose usage is unknown"
            elif scaler.scaled_object and not self.cluster.has_read("ScaledObject"):
                why = "belongs to a ScaledObject that was not read"
            elif counted:
                percent = metric.target_utilization or 0
                target = Target(scaler, position, metric, counted, total, percent, percent)
                replicas = self.history.replicas[resize.row].astype(float)
                target.make_room(replicas, MARGINS[self.settings.sizing].target)
                resize.targets.append(target)
                continue
            for each in counted:
                each.withhold("hpa", f"HorizontalPodAutoscaler {scaler.name} {why}.")

    def _drop_if_small(self, sizing: Sizing) -> None:
        if not sizing.request or sizing.was_killed:
            return
        settings, change = self.settings, abs(sizing.advised - sizing.request)
        own = settings.min_cpu_change if sizing.resource == CPU else settings.min_memory_change
        share = settings.min_change_priority if own is None else own
        if change < max(share * sizing.request, _SMALLEST_CHANGE[sizing.resource]):
            sizing.withhold("small-change", "The change is too small to be worth a restart.")

    def _record_replay(
        self,
        resize: Resize,
        scaler: HorizontalAutoscaler,
        before: NDArray[np.float32],
        after: NDArray[np.float32],
    ) -> None:
        """Only the difference is taken from the replay, which knows no other metric."""
        seen = self.history.replicas[resize.row]
        more = after - before
        if len(scaler.metrics) > len(resize.targets):
            more = np.maximum(more, 0)
        if more.any():
            replicas = np.where(seen > 0, (seen + more).clip(1, MOST_REPLICAS), 0)
            resize.replicas = replicas.astype(np.uint16)
        resize.scaling = [
            ScalingAdvice(
                kind="ScaledObject" if scaler.scaled_object else "HorizontalPodAutoscaler",
                name=scaler.scaled_object or scaler.name,
                metric=each.position,
                container=each.metric.container or None,
                target_before=each.before,
                target_after=each.after,
                min_replicas=scaler.min_active_replicas,
                max_replicas=scaler.max_replicas,
                before=horizontal.described(scaler, before, each.used, each.requests[0]),
                after=horizontal.described(scaler, after, each.used, each.requests[1]),
            )
            for each in resize.targets
            if any(sizing.changes for sizing in each.sizings)
        ]
