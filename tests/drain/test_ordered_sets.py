import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.reasons import Code
from tests.support import objects as k8s


@pytest.mark.parametrize(("policy", "held"), [("OrderedReady", ["c"]), ("Parallel", [])])
def test_an_ordered_set_recreates_no_pod_above_an_unready_one(policy, held):
    controller, *pods = k8s.workload("db", ["a", "b", "c"], kind="StatefulSet")
    controller["spec"]["podManagementPolicy"] = policy
    pods[1] = k8s.pod("db-1", "b", owner=controller, labels={"app": "db"}, ready=False)
    report = assess_drain(k8s.situation([*map(k8s.node, "abc"), controller, *pods]))
    found = {node: reasons for node, reasons in report.blocks.items() if reasons}
    assert list(found) == held
    assert all(
        each[0].code == Code.OUT_OF_ORDER and "db-1" in each[0].message for each in found.values()
    )
