"""Whole plans for every supported version and every sort of node."""

import pytest

from tests.support import objects

ZONE, TYPE = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
BETA_LABELS = {
    ZONE: None,
    TYPE: None,
    "failure-domain.beta.kubernetes.io/zone": "us-east-1a",
    "beta.kubernetes.io/instance-type": "m5.xlarge",
}


@pytest.fixture
def planned(cli, dump):
    return lambda items: cli("plan", *dump(items), "--no-replace", "-o", "json")


def pair(**fields):
    nodes = [objects.node(name, **fields) for name in "ab"]
    return [*nodes, *objects.workload("web", ["a", "b", "b"], cpu="1")]


@pytest.mark.parametrize(
    "fields",
    [{"version": f"v1.{minor}.3-eks-4f2d"} for minor in range(28, 37)] + [{"labels": BETA_LABELS}],
)
def test_every_version_and_beta_labels_give_the_same_plan(planned, fields):
    plan = planned(pair(**fields)).json
    assert [name for step in plan["steps"] for name in step["retire"]] == ["a"]
    assert plan["cost"]["hourly_after"] == 0.192


def test_a_fleet_with_every_sort_of_node(planned):
    def odd(name, provider_id=None, **fields):
        node = objects.node(name, **{"group": None} | fields)
        node["spec"] |= {"providerID": provider_id} if provider_id else {}
        return node

    gpus = {"instance_type": "g4dn.xlarge", "allocatable": {"nvidia.com/gpu": "1"}}
    fleet = [
        odd("control", labels={"node-role.kubernetes.io/control-plane": ""}),
        odd("fargate", labels={"eks.amazonaws.com/compute-type": "fargate"}),
        odd("hybrid", "eks-hybrid:///us-east-1/c/n"),
        odd("foreign", "gce://project/zone/n", instance_type="n2-standard-4"),
        odd("windows", group="windows", labels={"kubernetes.io/os": "windows"}),
        odd("gpu", group="gpu", **gpus),
        *objects.workload("iis", ["windows"], nodeSelector={"kubernetes.io/os": "windows"}),
        *objects.workload("train", ["gpu"], requests={"nvidia.com/gpu": "1"}),
    ]
    result = planned([*pair(), *fleet])
    nodes = {node["name"]: node for node in result.json["nodes"]}
    codes = {name: {reason["code"] for reason in node["reasons"]} for name, node in nodes.items()}

    assert codes["control"] == {"ControlPlaneNode"}
    assert codes["fargate"] == codes["hybrid"] == {"NotAnEC2Node"}
    assert codes["windows"] == codes["gpu"] == {"NoPlaceToMovePods"}
    assert (nodes["foreign"]["verdict"], nodes["foreign"]["hourly_price"]) == ("retire", None)
    assert "is unknown" in result.err
