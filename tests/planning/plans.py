"""Short ways to plan a hand-made cluster and to read the result."""

from functools import cache

from kube_sunset.advisor import make_plan
from tests.support import objects as k8s
from tests.support.data import cluster_path, read_items

PINNED = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}


def plan(items, groups=None, work=None, **settings):
    settings = {"replace": False, "priced_blockers": 0, "effort": 0.2} | settings
    return make_plan(k8s.situation(items, plan=settings, groups=groups or {}), work)[0]


@cache
def sample_plan(name, replace):
    """A full search. conftest.py gives the files that use it to one worker."""
    return plan(read_items(cluster_path(name)), replace=replace, effort=1, max_new_groups=100)


@cache
def committed_shop():
    """A Compute Savings Plan covers 70% of it."""
    commitments = [{"kind": "compute", "hourly": 6.68, "discount": 28}]
    items, settings = read_items(cluster_path("shop")), {"priced_blockers": 0}
    return make_plan(k8s.situation(items, plan=settings, commitments=commitments))[0]


def retired(result):
    return [name for step in result.steps for name in step.retire]


def evicted(result):
    return [each.name for step in result.steps for each in step.evict]


def added(result):
    return [each for step in result.steps for each in step.add]


def codes(result, node):
    verdict = next(each for each in result.nodes if each.name == node)
    return [reason.code for reason in verdict.reasons]


def half_empty(count, pods_each=1, **node_settings):
    """Nodes n0, n1... that each run one CPU's worth of pods."""
    items = []
    for index in range(count):
        name = f"n{index}"
        items.append(k8s.node(name, **node_settings))
        items += k8s.workload(f"app{index}", [name] * pods_each, cpu=f"{1000 // pods_each}m")
    return items


def messages(result, node):
    verdict = next(each for each in result.nodes if each.name == node)
    return " ".join(reason.message for reason in verdict.reasons)
