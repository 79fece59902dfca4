import pytest

from kube_sunset.advisor import explain
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.reasons import Code
from tests.apply.held_clusters import DISABLED, NOT_SAFE
from tests.support.objects import budget, node, situation, taint, workload

ITEMS = [
    node("full"),
    node("held"),
    node("tainted", taints=[taint("gpu")], annotations=DISABLED),
    node("spare"),
    *workload("big", ["full", None], cpu="3900m"),
    *workload("web", ["held", "held"], kind="Deployment", cpu="1", annotations=NOT_SAFE),
    budget("web", allowed=0),
    *workload("small", ["spare"], cpu="420m"),
    *workload("cni", ["held", "spare"], kind="DaemonSet", cpu="10m"),
]


def explained(target, items=ITEMS, replace=False):
    given = situation(items, plan={"replace": replace})
    return explain(given, target)[1]


def test_a_blocked_node_has_every_reason_its_stuck_pods_first_and_its_blocker():
    found = explained("held")
    assert found.node.verdict == "blocked"
    assert [pod.pod for pod in found.pods] == ["default/web-0", "default/web-1", "default/cni-0"]
    assert {reason.code for reason in found.pods[0].reasons} == {Code.NOT_SAFE, Code.BUDGET}
    assert str(found.pods[0].workload) == "Deployment default/web"
    assert found.pods[2].fate == "goes-with-node"
    assert [blocker.nodes for blocker in found.blockers] == [("held",)]


def test_a_pod_with_no_place_has_the_counts_and_the_nearest_miss_after_the_plan():
    [pod] = explained("default/big-0").pods
    assert (pod.fate, pod.placement.nodes, pod.placement.fits) == ("stays", 2, 0)
    assert pod.placement.excluded == {"TaintToleration": 1, "NodeResourcesFit": 1}
    assert pod.placement.nearest_miss == "held, with 1490m cpu free of the 3900m needed."


def test_a_pending_pod_is_tried_on_every_node():
    found = explained("default/big-1")
    assert (found.node, found.pods[0].fate) == (None, "pending")
    assert found.pods[0].placement.excluded == {"NodeResourcesFit": 2, "TaintToleration": 1}


def test_a_retired_node_says_when_and_where_its_pods_go():
    found = explained(node("spare")["spec"]["providerID"].rpartition("/")[2])
    assert (found.target.name, found.step) == ("spare", 1)
    assert [(pod.fate, pod.to) for pod in found.pods] == [
        ("moves", "held"),
        ("goes-with-node", None),
    ]


def test_the_nodes_that_the_plan_adds_are_tried_too():
    items = [
        node("large", instance_type="m5.4xlarge"),
        node("small", annotations=DISABLED),
        *workload("web", ["large"], memory="20Gi"),
        *workload("tiny", ["small"]),
    ]
    [pod] = explained("default/tiny-0", items, replace=True).pods
    assert (pod.placement.nodes, pod.placement.fits) == (1, 1)


@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ("hold", "no node 'hold': did you mean held"),
        ("web-0", "did you mean default/web-0"),
        ("default/web-7", "no running or Pending pod 'default/web-7': did you mean default/web-"),
        ("", "give NODE or NAMESPACE/POD"),
    ],
)
def test_an_unknown_target_gets_the_nearest_name(target, hint):
    with pytest.raises(BadInputError, match=hint):
        explained(target)
