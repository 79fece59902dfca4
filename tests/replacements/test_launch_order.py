import pytest

from kube_sunset.aws.facts import _scaling_group


@pytest.mark.parametrize(("strategy", "in_order"), [("prioritized", True), ("lowest-price", False)])
def test_an_auto_scaling_groups_types_keep_their_order(strategy, in_order):
    types = ("m6i.large", "c5.large")
    policy = {
        "LaunchTemplate": {"Overrides": [{"InstanceType": name} for name in types]},
        "InstancesDistribution": {"OnDemandAllocationStrategy": strategy},
    }
    sizes = {"DesiredCapacity": 1, "MinSize": 0, "MaxSize": 2, "SuspendedProcesses": []}
    described = {"AutoScalingGroupName": "workers", "MixedInstancesPolicy": policy, **sizes}
    group = _scaling_group("workers", [described], {})
    assert (group.instance_types, group.launches_in_order) == (types, in_order)
