import copy
import random

import pytest

from kube_sunset.planner.recheck import check_steps
from tests.planning.plans import added, evicted, plan, retired, sample_plan
from tests.scheduler.random_clusters import random_cluster
from tests.support import objects as k8s
from tests.support.data import FIGURES, SHAPES, cluster_path, read_items


@pytest.mark.parametrize("name", ["shop", "platform", "lumpy"])
@pytest.mark.parametrize(
    ("mode", "peer"), [("retire", "ca_tuned_evictions"), ("replace", "karpenter_evictions")]
)
def test_the_samples_reach_their_targets(name, mode, peer):
    result, figures = sample_plan(name, mode == "replace"), FIGURES[name]
    assert result.cost.hourly_lower_bound <= result.cost.hourly_after
    assert result.cost.hourly_after <= float(figures[f"target_{mode}"])
    assert len(evicted(result)) <= float(figures[peer] or "inf")


def carried_out(items, result):
    """Return the objects as they would be if every pod landed where the plan expects."""
    items = copy.deepcopy(items)
    nodes = {item["metadata"]["name"]: item for item in items if item["kind"] == "Node"}
    pods = [item for item in items if item["kind"] == "Pod"]
    for new in added(result):
        name, old = next(
            (name, node)
            for name, node in nodes.items()
            if node["metadata"]["labels"][k8s.GROUP] == new.node_group
            and node["metadata"]["labels"][k8s.ZONE] == new.zone
        )
        node, shape = copy.deepcopy(old), SHAPES[new.instance_type]
        node["metadata"] |= {"name": new.name, "uid": new.name}
        node["metadata"]["labels"] |= {k8s.HOSTNAME: new.name, k8s.INSTANCE_TYPE: new.instance_type}
        node["status"]["allocatable"] |= {
            "cpu": f"{shape['allocatable_cpu_m']}m",
            "memory": f"{shape['allocatable_memory_mib']}Mi",
            "pods": str(shape["max_pods"]),
        }
        items.append(node)
        for pod in copy.deepcopy([pod for pod in pods if pod["spec"]["nodeName"] == name]):
            if pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet":
                pod["metadata"]["name"] += new.name
                pod["spec"]["nodeName"] = new.name
                items.append(pod)
    moves = {each.key: each.to for step in result.steps for each in step.evict}
    for pod in pods:
        key = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
        pod["spec"]["nodeName"] = moves.get(key, pod["spec"]["nodeName"])
    gone = set(retired(result))
    return [
        item
        for item in items
        if item["metadata"]["name"] not in gone and item.get("spec", {}).get("nodeName") not in gone
    ]


@pytest.mark.parametrize("name", ["shop", "lumpy"])
def test_planning_again_does_not_undo_the_plan(name):
    first = sample_plan(name, True)
    again = plan(carried_out(read_items(cluster_path(name)), first), replace=True, effort=1)
    assert again.cost.hourly_before == pytest.approx(first.cost.hourly_after)
    assert len(evicted(again)) <= len(evicted(first)) // 10


def test_shuffled_input_gives_the_same_bytes():
    items = read_items(cluster_path("shop"))
    random.Random(1).shuffle(items)
    again = plan(items, replace=True, effort=1, max_new_groups=100)
    assert again.model_dump_json() == sample_plan("shop", True).model_dump_json()


@pytest.mark.parametrize("seed", range(40))
def test_any_cluster_gets_a_whole_and_consistent_plan(seed):
    items = random_cluster(seed)
    result = plan(items, replace=seed % 2 == 1, effort=0.02)
    assert {node.name for node in result.nodes if node.verdict == "retire"} == {*retired(result)}
    assert all(node.reasons for node in result.nodes if node.verdict != "retire")
    assert sorted(name for step in result.steps for name in step.cordon) == sorted(retired(result))
    assert len(set(evicted(result))) == len(evicted(result))
    assert result.cost.hourly_lower_bound <= result.cost.hourly_after <= result.cost.hourly_before
    assert check_steps(k8s.situation(items), result.steps).faults == ()
    for strategy in ("all-at-once", "one-by-one"):
        assert result.cost.hourly_after <= plan(items, strategy=strategy).cost.hourly_after
