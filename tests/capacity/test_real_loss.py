from collections import defaultdict

from kube_sunset.advisor import make_plan
from kube_sunset.model.units import parse_milli
from tests.support.api import is_ready, url, url_of, wait
from tests.support.data import cluster_path, read_items
from tests.support.objects import situation, taint
from tests.support.replay import dies_with_node, replay


def cpu(pod):
    return sum(parse_milli(c["resources"]["requests"]["cpu"]) for c in pod["spec"]["containers"])


def test_after_a_survive_node_plan_the_fullest_node_can_be_lost(plane):
    items = read_items(cluster_path("lumpy"))
    settings = {"survive": "node", "replace": False, "priced_blockers": 0}
    plan, _ = make_plan(situation(items, plan=settings))
    result = replay(items, plan.model_dump(mode="json"), plane=plane)
    assert result["faults"] == []
    assert result["nodes_before"] - result["nodes_after"] >= 12

    def movable():
        return [pod for pod in [*plane.pods.values()] if not dies_with_node(pod)]

    before, by_node = movable(), defaultdict(list)
    for pod in before:
        by_node[pod["spec"]["nodeName"]].append(pod)
    fullest = max(by_node, key=lambda name: sum(map(cpu, by_node[name])))
    unreachable = [taint("node.kubernetes.io/unreachable")]
    plane.must("PATCH", url("Node", name=fullest), {"spec": {"taints": unreachable}})
    for pod in sorted(by_node[fullest], key=cpu):
        plane.must("DELETE", url_of(pod), {"gracePeriodSeconds": 0})

    def running_elsewhere():
        return sum(is_ready(pod) and pod["spec"]["nodeName"] != fullest for pod in movable())

    assert wait(lambda: running_elsewhere() == len(before), 20)
