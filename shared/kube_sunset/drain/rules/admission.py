"""Rules on whether the API server would admit a pod's successor.

A change to a ResourceQuota or a LimitRange leaves running pods alone, and meets only new ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from kube_sunset.drain.allowances import Allowance
from kube_sunset.drain.cohorts import Cohort
from kube_sunset.drain.facts import Facts
from kube_sunset.model.admission import (
    LIMIT_RANGER,
    ONE,
    Quota,
    pod_totals,
    quota_usage,
    with_defaults,
)
from kube_sunset.model.autoscaling import LimitRange
from kube_sunset.model.drain import Finding
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.pod import Container, PodSpec
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.units import amount_text, listed
from kube_sunset.model.workloads import Controller

# A quota on one of these obliges every container to state it.
_MUST_BE_STATED = {f"{p}{name}" for p in ("", "requests.", "limits.") for name in (CPU, MEMORY)}


def not_admitted(cohort: Cohort, facts: Facts) -> Iterator[Finding]:
    namespace = cohort.pod.namespace
    if not (spec := _successor(cohort, facts)):
        return
    for each in facts.limit_ranges.get(namespace, ()):
        if fault := _outside_range(spec, each):
            ref = ObjectRef(kind="LimitRange", namespace=namespace, name=each.name)
            yield _refused(ref, fault)
    for quota in facts.quotas.get(namespace, ()):
        if quota.covers(spec) and (fault := _unstated(spec, quota)):
            yield _refused(_ref(quota), fault)


def quota_room(leaving: list[Cohort], facts: Facts) -> Iterator[Allowance]:
    """A pod gives its share back once it has gone, so a successor needs only what it adds."""
    for quota, name, used, needs in _demands(leaving, facts):
        left, ref = quota.hard[name] - used, _ref(quota)
        state = f"has {_text(name, used)} of {name} in use, of {_text(name, quota.hard[name])}"
        rival = next(_rivals(quota, name, left, facts), None)
        raced, costs = [], []
        for cohort, own, wanted in needs:
            if rival and wanted > left >= 0 and rival is not cohort.controller:
                raced += [(pod, 1) for pod in cohort.pods]
            elif wanted - own > min(left, 0):
                costs += [(pod, max(wanted - own, 0)) for pod in cohort.pods]
        yield Allowance(left, costs, _refused(ref, state))
        if rival:
            text = f"{state}, and {rival.kind} {rival.name} waits to take what is freed"
            yield Allowance(0, raced, _refused(ref, text))


def delays(free: list[Cohort], facts: Facts) -> Iterator[str]:
    full = {
        f"{quota.namespace}/{quota.name}"
        for quota, name, used, needs in _demands(free, facts)
        if any(used + wanted > quota.hard[name] for _, _, wanted in needs)
    }
    if full:
        yield (
            f"ResourceQuota {listed(sorted(full), 3)} has no room for one more pod, so a successor "
            "there starts only after the evicted pod has gone."
        )


def _demands(
    cohorts: Iterable[Cohort], facts: Facts
) -> Iterator[tuple[Quota, str, int, list[tuple[Cohort, int, int]]]]:
    """Yield each line of a quota with its use, and what pods and their successors take of it."""
    needs: dict[tuple[Quota, str], list[tuple[Cohort, int, int]]] = defaultdict(list)
    for cohort in cohorts if facts.quotas else ():
        if spec := _successor(cohort, facts):
            for quota in facts.quotas.get(cohort.pod.namespace, ()):
                own = _usage(cohort.pod.spec, quota, facts)
                for name, wanted in _usage(spec, quota, facts).items():
                    needs[quota, name].append((cohort, own.get(name, 0), wanted))
    for (quota, name), each in needs.items():
        used = quota.used.get(name)
        if used is None:
            pods = (pod for pod in facts.cluster.pods if pod.namespace == quota.namespace)
            used = sum(_usage(pod.spec, quota, facts).get(name, 0) for pod in pods)
        yield quota, name, used, each


def _usage(spec: PodSpec, quota: Quota, facts: Facts) -> dict[str, int]:
    if not quota.covers(spec):
        return {}
    default = facts.storage_classes.get(None)
    usage = quota_usage(spec, default.name if default else "")
    return {name: usage[name] for name in quota.hard if usage.get(name)}


def _rivals(quota: Quota, name: str, left: int, facts: Facts) -> Iterator[Controller]:
    """Yield the controllers whose missing pods the quota is refusing."""
    for each in facts.short_of_pods.get(quota.namespace, ()):
        if each.template and _usage(each.template, quota, facts).get(name, 0) > max(left, 0):
            yield each


def _successor(cohort: Cohort, facts: Facts) -> PodSpec | None:
    """Return the successor as admission will judge it, or None if nothing would."""
    pod = cohort.pod
    ranges = facts.limit_ranges.get(pod.namespace, ())
    if pod.owner is None or not (ranges or pod.namespace in facts.quotas):
        return None
    by_vpa = "vpaObservedContainers" in pod.annotations
    template = pod.spec if by_vpa else cohort.template
    return _admitted(pod.spec, template, LIMIT_RANGER in pod.annotations, tuple(ranges))


@lru_cache(maxsize=1 << 16)
def _admitted(
    live: PodSpec, template: PodSpec, was_defaulted: bool, ranges: tuple[LimitRange, ...]
) -> PodSpec:
    """What only the pod has, a webhook will add again, unless it came from a LimitRange."""

    def merged(old: tuple[Container, ...], new: tuple[Container, ...]) -> tuple[Container, ...]:
        by_name = {each.name: each for each in old}
        for each in new:
            base = each if was_defaulted else by_name.get(each.name, each)
            by_name[each.name] = replace(
                each,
                milli_requests=FrozenMap(base.milli_requests | each.milli_requests),
                milli_limits=FrozenMap(base.milli_limits | each.milli_limits),
            )
        return tuple(by_name.values())

    spec = replace(
        live,
        containers=merged(live.containers, template.containers),
        init_containers=merged(live.init_containers, template.init_containers),
        priority_class=template.priority_class or live.priority_class,
    )
    return with_defaults(spec, ranges)


def _unstated(spec: PodSpec, quota: Quota) -> str | None:
    if spec.pod_milli_requests or spec.pod_milli_limits:
        return None
    for name in sorted(_MUST_BE_STATED.intersection(quota.hard)):
        for each in spec.init_containers + spec.containers:
            stated = each.milli_limits if name.startswith("limits.") else each.milli_requests
            if name.rpartition(".")[2] not in stated:
                return f"requires {name}, which container {each.name} does not set"
    return None


@lru_cache(maxsize=1 << 16)
def _outside_range(spec: PodSpec, allowed: LimitRange) -> str | None:
    if allowed.type == "Pod":
        return next(_violations("the pod", *pod_totals(spec), allowed), None)
    if allowed.type == "Container":
        for each in spec.init_containers + spec.containers:
            who = f"container {each.name}"
            for fault in _violations(who, each.milli_requests, each.milli_limits, allowed):
                return fault
    return None


def _violations(
    who: str, requests: Resources, limits: Resources, allowed: LimitRange
) -> Iterator[str]:
    for name in sorted({*allowed.min, *allowed.max, *allowed.max_ratio, *allowed.default}):
        request, limit = requests.get(name, 0), limits.get(name)
        has = f"{who} has a request of {_text(name, request)} and "
        has += "no limit" if limit is None else f"a limit of {_text(name, limit)}"
        most, ratio = allowed.max.get(name), allowed.max_ratio.get(name)
        if request < allowed.min.get(name, 0):
            yield f"requires at least {_text(name, allowed.min[name])} of {name}, and {has}"
        if most is not None and (limit is None or max(request, limit) > most):
            yield f"allows at most {_text(name, most)} of {name}, and {has}"
        if limit is not None and request > limit:
            yield f"has a default limit of {name} that is below the request: {has}"
        if ratio and not (limit and limit * ONE <= ratio * request):
            yield f"allows a limit of {ratio / ONE:g} times the request of {name}, and {has}"


def _refused(ref: ObjectRef, fault: str) -> Finding:
    return Finding(Code.NOT_ADMITTED, f"would have its successor refused: {ref} {fault}", ref)


def _ref(quota: Quota) -> ObjectRef:
    return ObjectRef(kind="ResourceQuota", namespace=quota.namespace, name=quota.name)


def _text(name: str, milli: int) -> str:
    resource = name.rpartition(".")[2].replace("ephemeral-", "").replace("storage", MEMORY)
    return amount_text(resource, milli if resource == CPU else -(-milli // ONE))
