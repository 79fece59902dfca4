"""Keeps new requests within what limits, LimitRanges, quotas and nodes allow."""

import math
from collections import Counter, defaultdict

from kube_sunset.model.admission import Quota, pod_totals, quota_usage
from kube_sunset.model.autoscaling import LimitRange
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.history import (
    History,
)
from kube_sunset.model.requests import CPU, requested
from kube_sunset.rightsizing.resize import RESOURCES, Resize, running_containers
from kube_sunset.rightsizing.usage import Sizing, rounded, whole


class Admission:
    def __init__(self, cluster: Cluster, history: History) -> None:
        self.history = history
        self.ranges: dict[str, list[LimitRange]] = defaultdict(list)
        for each in cluster.limit_ranges:
            self.ranges[each.namespace].append(each)
        # Each with what the advice so far adds to its use.
        self.quotas: dict[str, list[tuple[Quota, Counter[str]]]] = defaultdict(list)
        for quota in cluster.quotas:
            self.quotas[quota.namespace].append((quota, Counter()))
        self.largest = {
            name: max((node.allocatable.get(name, 0) for node in cluster.nodes), default=0)
            for name in RESOURCES
        }

    def keep_within_limits(self, resize: Resize, sizing: Sizing, *, guaranteed: bool) -> None:
        resource = sizing.resource
        # A pod that is older than its LimitRange lacks the limit that the next one will get.
        coming = running_containers(resize.template or resize.spec)[sizing.container.name]
        limit = sizing.limit or whole(resource, coming.milli_limits.get(resource, 0))
        rises = sizing.advised > sizing.request
        limit_follows = guaranteed or (sizing.was_killed and limit > 0)
        if guaranteed and resource == CPU and sizing.request % 1000 == 0:
            # The static CPU manager gives such a container cores of its own.
            sizing.advised = math.ceil(sizing.advised / 1000) * 1000
        if 0 < limit < sizing.advised and not limit_follows:
            sizing.advised = limit
            sizing.note("limit", f"Its limit of {sizing.text(limit)} is too low: raise that first.")
        for each in self.ranges[resize.key[0]]:
            if each.type == "Container":
                least = whole(resource, each.min.get(resource, 0))
                if (ratio := each.max_ratio.get(resource)) and not limit_follows:
                    least = max(least, -(-limit * 1000 // ratio))
                allowed = max(sizing.advised, rounded(resource, least))
                allowed = min(allowed, whole(resource, each.max.get(resource, 0)) or allowed)
                if allowed != sizing.advised:
                    sizing.advised = allowed
                    message = f"LimitRange {each.name} holds it to {sizing.text(allowed)}."
                    sizing.note("limit-range", message)
        if limit_follows:
            sizing.advised_limit = sizing.advised if guaranteed else max(sizing.advised, limit)
        sizing.advised = min(sizing.advised, sizing.advised_limit or sizing.advised)
        if rises and sizing.advised < sizing.request:
            sizing.withhold("limit-range", "Its request is already more than a new pod may have.")

    def check_whole_pod(self, resize: Resize, resource: str) -> None:
        sizings = resize.of(resource)
        if not any(each.changes for each in sizings):
            return
        spec = resize.applied(resize.spec)
        asked = requested(spec).get(resource, 0)
        if asked > max(self.largest[resource], requested(resize.spec).get(resource, 0)):
            for each in sizings:
                message = f"Its pod would ask for {each.text(asked)}, which no node has."
                each.withhold("node-size", message)
        for limits in self.ranges[resize.key[0]]:
            if limits.type == "Pod":
                request, limit = (total.get(resource, 0) for total in pod_totals(spec))
                if (
                    request < limits.min.get(resource, 0)
                    or max(request, limit) > limits.max.get(resource, math.inf)
                    or limit * 1000 > limits.max_ratio.get(resource, math.inf) * max(request, 1)
                ):
                    for each in sizings:
                        message = f"LimitRange {limits.name} would refuse the whole pod."
                        each.withhold("limit-range", message)

    def check_quotas(self, resize: Resize) -> None:
        """A raise must fit at the workload's most replicas, with one more for its rollout."""
        quotas = self.quotas[resize.key[0]]
        if not (quotas and resize.changes):
            return
        now = len(resize.pods)
        most = max(int(self.history.replicas[resize.row].max()), now) + 1

        def growth(quota: Quota, resource: str) -> dict[str, int]:
            old, new = (
                quota_usage(spec, "") if quota.covers(spec) else {}
                for spec in (resize.spec, resize.applied(resize.spec))
            )
            names = (resource, f"requests.{resource}", f"limits.{resource}")
            return {
                name: most * new[name] - now * old.get(name, 0)
                for name in names
                if name in quota.hard and new.get(name, 0) > old.get(name, 0)
            }

        for resource in RESOURCES:
            for quota, added in quotas:
                for name, more in growth(quota, resource).items():
                    if quota.used.get(name, 0) + added[name] + more > quota.hard[name]:
                        for each in resize.of(resource):
                            message = f"ResourceQuota {quota.name} has too little {name} left."
                            each.withhold("quota", f"{message} Raise it first.")
            for quota, added in quotas:
                added.update(growth(quota, resource))
