"""Partitions that get whole proposals in place of local search."""

import random

import pytest

from benchmarks.clusters.different import different
from benchmarks.clusters.manifests import manifests
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import prepare
from kube_sunset.planner.recheck import check_steps
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.search.patterns import cheapest_patterns
from tests.planning.plans import added, plan
from tests.support import objects as k8s


def one_pod_each(sizes, count):
    """Oversized nodes with one pod each, of these cpus and GiB in turn."""
    items = [k8s.node(f"n{index}", instance_type="m5.8xlarge") for index in range(count)]
    for kind, (cpu, memory) in enumerate(sizes):
        homes = [f"n{index}" for index in range(kind, count, len(sizes))]
        items += k8s.workload(f"app{kind}", homes, cpu=str(cpu), memory=f"{memory}Gi")
    return items


def partition_of(items):
    (partition,) = split(prepare(k8s.situation(items)))
    return partition


@pytest.mark.parametrize("seed", range(5))
def test_patterns_fit_their_nodes_and_leave_only_a_few_pods_over(seed):
    rng = random.Random(seed)
    sizes = [(rng.randint(3, 14), rng.randint(4, 50)) for _ in range(4)]
    partition = partition_of(one_pod_each(sizes, 240))
    requests, loaded = partition.problem.simulation.requests, 0
    for pattern in cheapest_patterns(partition, partition.pods):
        size = sum(requests[pods].max(axis=0) * count for pods, count in pattern.parts)
        assert (size <= partition.offer_room[pattern.offers]).all()
        loaded += pattern.nodes * sum(count for _, count in pattern.parts)
    assert loaded > 0.8 * len(partition.pods)


def test_small_pods_get_no_patterns():
    partition = partition_of(one_pod_each([(0.5, 1), (0.25, 2)], 20))
    assert cheapest_patterns(partition, partition.pods) == []


def test_hundreds_of_large_pods_are_packed_close_to_the_bound():
    items = one_pod_each([(9, 20), (5, 40), (13, 28), (3, 22)], 800)
    result = plan(items, replace=True)
    assert len(added(result)) >= 60
    assert result.cost.hourly_after < 1.08 * result.cost.hourly_lower_bound
    assert check_steps(k8s.situation(items), result.steps).faults == ()


def test_more_effort_buys_more_proposals_and_a_lower_bill(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_NODES_TO_SEARCH", 0)
    items = list(manifests(different(150, seed=0)))
    little, much = (plan(items, effort=effort) for effort in (0.001, 1))
    assert little.search.work_done < much.search.work_done
    assert little.cost.hourly_after > much.cost.hourly_after
