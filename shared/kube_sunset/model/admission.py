"""What admission does to a new pod: LimitRanges' defaults, and ResourceQuotas' accounts.

After `plugin/pkg/admission/limitranger` and `pkg/quota/v1/evaluator/core` of Kubernetes 1.34.
Amounts are in thousandths.
"""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from kube_sunset.model.autoscaling import LimitRange
from kube_sunset.model.frozen import EMPTY, FrozenMap, Record, Resources
from kube_sunset.model.pod import Container, PodSpec
from kube_sunset.model.requests import CPU, MEMORY, requested
from kube_sunset.model.selectors import Requirement

OF_STORAGE_CLASS = ".storageclass.storage.k8s.io/"
# A pod's annotation, which says that a LimitRange gave it some of its amounts.
LIMIT_RANGER = "kubernetes.io/limit-ranger"
ONE = 1000


class Quota(Record, frozen=True):
    """A ResourceQuota. Each scope is a requirement on the scope's name."""

    namespace: str
    name: str
    hard: Resources = EMPTY
    used: Resources = EMPTY
    scopes: tuple[Requirement, ...] = ()

    def covers(self, spec: PodSpec) -> bool:
        if not self.scopes:
            return True
        amounts = [spec.pod_milli_requests]
        amounts += (each.milli_requests for each in spec.containers + spec.init_containers)
        best_effort = not any(each.get(CPU) or each.get(MEMORY) for each in amounts)
        terms = spec.affinity + spec.anti_affinity
        terms += spec.preferred_affinity + spec.preferred_anti_affinity
        scopes = {
            "Terminating" if spec.has_deadline else "NotTerminating": "",
            "BestEffort" if best_effort else "NotBestEffort": "",
        }
        if spec.priority_class:
            scopes["PriorityClass"] = spec.priority_class
        if any(term.namespaces or term.namespace_selector is not None for term in terms):
            scopes["CrossNamespacePodAffinity"] = ""
        return all(scope.matches(scopes) for scope in self.scopes)


def with_defaults(spec: PodSpec, ranges: Iterable[LimitRange]) -> PodSpec:
    """Fill in the requests and limits that containers leave out."""
    limits: dict[str, int] = {}
    requests: dict[str, int] = {}
    for each in ranges:
        if each.type == "Container":
            limits = each.max | each.default | limits
            requests = each.min | each.max | each.default | each.default_request | requests
    if not requests:
        return spec

    def filled(container: Container) -> Container:
        return replace(
            container,
            milli_requests=FrozenMap(requests | container.milli_requests),
            milli_limits=FrozenMap(limits | container.milli_limits),
        )

    return replace(
        spec,
        containers=tuple(map(filled, spec.containers)),
        init_containers=tuple(map(filled, spec.init_containers)),
    )


def pod_totals(spec: PodSpec) -> tuple[Resources, Resources]:
    """Return the requests and the limits of a whole pod."""

    def at_limits(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(each, milli_requests=each.milli_limits) for each in containers)

    def in_thousandths(amounts: Resources) -> Resources:
        return FrozenMap({name: n if name == CPU else n * ONE for name, n in amounts.items()})

    limited = PodSpec(
        at_limits(spec.containers), at_limits(spec.init_containers), spec.pod_milli_limits
    )
    # Overhead is added only to a limit that is set.
    overhead = {name: n for name, n in spec.milli_overhead.items() if name in requested(limited)}
    limited = replace(limited, milli_overhead=FrozenMap(overhead))
    return in_thousandths(requested(spec)), in_thousandths(requested(limited))


@lru_cache(maxsize=1 << 16)
def quota_usage(spec: PodSpec, default_class: str) -> Resources:
    """Return what a pod and its ephemeral claims use, by the names that a quota has for it."""
    requests, limits = pod_totals(spec)
    usage = {"pods": ONE, "count/pods": ONE, **requests}
    usage |= {f"requests.{name}": amount for name, amount in requests.items()}
    # A quota takes no account of the limits of huge pages and extended resources.
    counted = (CPU, MEMORY, "ephemeral-storage")
    usage |= {f"limits.{name}": limits[name] for name in counted if name in limits}
    for claim in spec.ephemeral_claims:
        own = default_class if claim.storage_class is None else claim.storage_class
        own += OF_STORAGE_CLASS
        for name in ("", "count/", own):
            name += "persistentvolumeclaims"
            usage[name] = usage.get(name, 0) + ONE
        for name in ("requests.storage", f"{own}requests.storage"):
            usage[name] = usage.get(name, 0) + claim.size * ONE
    return FrozenMap(usage)
