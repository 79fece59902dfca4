import random
from dataclasses import replace

import pytest

from kube_sunset.advisor import make_plan, rightsize
from kube_sunset.model.search_budget import SearchBudget
from tests.rightsizing.builders import advice, app, deployment, vpa
from tests.support.objects import node, resource, situation, workload

NODES = [node(name) for name in "abcd"]


def today(*items):
    return situation([*NODES, *items], plan={"replace": False})


def web(request, target, nodes="abcd", **update):
    pods = deployment("web", app(cpu=request), nodes=[*nodes])
    return [*pods, vpa("web", advice(cpu=(target, target, target)), **update)]


def retired(found):
    return [name for step in make_plan(found)[0].steps for name in step.retire]


def test_without_autoscalers_there_is_a_message():
    found = today()
    assert "CRD is not installed" in rightsize(found).message
    refused = replace(found.cluster, forbidden_kinds=frozenset({"VerticalPodAutoscaler"}))
    assert "refused" in rightsize(replace(found, cluster=refused)).message


@pytest.mark.parametrize("mode", ["Recreate", "Off"])
def test_smaller_requests_free_nodes_and_dollars(mode):
    result = rightsize(today(*web(3000, 900, updateMode=mode)))
    assert (result.saving.nodes, result.saving.monthly_saving) == (3, 420.48)
    assert (len(result.pods), result.unfit, result.warnings) == (4, (), ())


def test_larger_requests_cost_nodes():
    result = rightsize(today(*web(900, 1900, updateMode="Off")))
    assert (result.saving.nodes, result.saving.monthly_saving) == (-1, -140.16)


def test_a_pod_that_outgrows_its_node_is_housed_elsewhere():
    result = rightsize(today(*web(900, 3000, nodes="aaa", updateMode="Off")))
    assert (result.saving.nodes, result.unfit, result.warnings) == (-2, (), ())


def test_a_pod_that_outgrows_every_node_is_named():
    result = rightsize(today(*web(900, 5000, nodes="a")))
    [unfit] = result.unfit
    assert unfit.key == "default/web-0"
    assert "5000m cpu" in unfit.message
    assert "1 pod would be Pending" in result.warnings[0]


def test_a_daemonset_pod_must_fit_on_its_own_node():
    agents = deployment("agent", app(cpu=100), nodes=["a", "b"], kind="DaemonSet")
    autoscaler = vpa("agent", advice(cpu=(1000, 2000, 3000)), kind="DaemonSet")
    result = rightsize(today(*agents, autoscaler, *workload("db", ["a"], cpu="3")))
    assert [pod.key for pod in result.unfit] == ["default/agent-0"]


def test_a_search_that_is_cut_short_gives_no_saving():
    result = rightsize(today(*web(3000, 900)), SearchBudget(limit=0))
    assert result.saving is None
    assert "deadline" in result.warnings[0]
    assert len(result.pods) == 4


def test_idle_autoscalers_and_pod_limit_ranges_are_warned_of():
    limits = {"limits": [{"type": "Pod", "max": {"cpu": "1"}}]}
    result = rightsize(
        today(vpa("absent"), resource("v1", "LimitRange", "whole", "default", spec=limits))
    )
    assert ["default/absent" in text for text in result.warnings] == [True, True, False]
    assert "default/whole" in result.warnings[2]


def test_a_plan_places_successors_at_the_size_that_vpa_gives_them():
    assert len(retired(today(*web(900, 1900, updateMode="Off")))) == 3
    assert len(retired(today(*web(900, 3100, updateMode="Initial")))) == 0


def test_a_plan_leaves_room_for_a_pod_that_stays_and_grows():
    def plan_for(mode):
        pinned = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
        items = deployment("web", app(cpu=1000), annotations=pinned)
        items += [vpa("web", advice(cpu=(2000, 3000, 4000)), updateMode=mode, minReplicas=1)]
        items += [*NODES[:2], *workload("other", ["b"], cpu="2")]
        return retired(situation(items, plan={"replace": False}))

    assert (plan_for("Off"), plan_for("Recreate")) == (["b"], [])


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_input_gives_identical_advice(seed):
    rng = random.Random(seed)
    items = [*NODES]
    for name in "wxyz":
        items += deployment(name, app(cpu=rng.choice([200, 400])), nodes=rng.sample("abcd", 3))
        items.append(vpa(name, advice(cpu=(500, rng.choice([600, 800]), 900))))
    results = [rightsize(situation(each)) for each in (items, rng.sample(items, len(items)))]
    assert results[0] == results[1]
    assert len(results[0].pods) == 12
