"""What the model keeps of each kind."""

import random
from datetime import timedelta

import pytest

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.pod import HostPort, InlineDisk
from kube_sunset.model.requests import requested, requested_now
from kube_sunset.model.selectors import CORDON_TAINT, tolerated
from tests.kube import every_kind
from tests.support import objects as make

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def read_pod(**fields):
    return cluster_from_objects([make.pod("p", "a", **fields)]).pods[0]


def test_every_kind_reaches_the_model():
    cluster = cluster_from_objects(every_kind.items())

    assert cluster.absent_kinds == set()
    assert cluster.nodes[0].volume_limits == {make.EBS: 25}
    assert cluster.nodes[0].allocatable["memory"] == 14735 * 2**20
    assert cluster.nodes[0].images == {"example.com/acme-app:1": 10**8}
    assert cluster.workload_of(cluster.pod_by_key["acme-team/acme-web-0"]).kind == "Deployment"
    assert cluster.namespace_labels["acme-team"]["acme-tier"] == "acme-gold"
    assert cluster.capacity_drivers == {"disk.acme.io"}
    assert cluster.storage_capacities[0].size == 100 * 2**30
    assert cluster.attachments[0].volume_name == cluster.volumes[0].name
    assert cluster.volumes[0].claim == "acme-team/acme-data"
    assert cluster.autoscalers[0].recommendations[0].target == {"cpu": 50}
    assert cluster.autoscalers[0].policies[0].requests_only
    assert cluster.limit_ranges[0].max == {"cpu": 8000}
    assert cluster.node_pools[0].limits == {"cpu": 100_000}
    replicated = next(c for c in cluster.controllers if c.kind == "ReplicationController")
    assert replicated.selector.matches({"app": "acme-web"})


def test_nothing_sensitive_is_kept():
    assert "hunter2" not in repr(cluster_from_objects(every_kind.items()))


def test_a_configured_annotation_is_kept():
    pod = make.pod("p", "a", annotations={"acme.io/tier": "spare", "other": "x"})
    cluster = cluster_from_objects([pod], keep_annotations=["acme.io/tier"])
    assert cluster.pods[0].annotations == {"acme.io/tier": "spare"}


def test_the_order_of_objects_does_not_matter():
    shuffled = every_kind.items()
    random.Random(0).shuffle(shuffled)
    assert repr(cluster_from_objects(shuffled)) == repr(cluster_from_objects(every_kind.items()))


def test_replicas_share_one_spec_however_it_is_spelled():
    items = make.workload("web", ["a", "b"], cpu="1")
    items[1]["spec"]["volumes"] = [{"name": "kube-api-access-x", "projected": {}}]
    items[2]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1000m"
    first, second = cluster_from_objects(items).pods

    assert first.spec is second.spec
    assert first.labels is second.labels
    assert first.owner is second.owner


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_finished_pods_are_dropped(phase):
    assert cluster_from_objects([make.pod("p", "a", phase=phase)]).pods == ()


def test_a_limit_stands_in_for_a_missing_request_but_not_for_zero():
    pod = read_pod(cpu="0", memory=None, limits={"cpu": "2", "memory": "1Gi"})
    assert requested(pod.spec) == {"memory": 2**30}


def test_a_pod_level_limit_stands_in_where_no_container_requests():
    pod = read_pod(memory=None, resources={"limits": {"cpu": "2", "memory": "1Gi"}})
    assert requested(pod.spec) == {"cpu": 100, "memory": 2**30}


@pytest.mark.parametrize(("host_network", "ports"), [(False, ()), (True, (HostPort(80),))])
def test_host_network_makes_container_ports_host_ports(host_network, ports):
    containers = [make.container(ports=[{"containerPort": 80}])]
    items = make.workload(
        "d", [], kind="DaemonSet", containers=containers, hostNetwork=host_network
    )
    assert cluster_from_objects(items).controllers[0].template.containers[0].host_ports == ports


def test_a_daemon_template_has_what_its_pods_will_be_given():
    items = make.workload("d", [], kind="DaemonSet", priorityClassName="system-node-critical")
    template = cluster_from_objects(items).controllers[0].template

    assert tolerated(CORDON_TAINT, template.tolerations)
    assert template.priority == 2_000_001_000


def test_a_pending_daemon_pod_is_on_the_node_it_waits_for():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
    items = make.workload("d", [None], kind="DaemonSet", affinity=affinity)
    daemon, plain = cluster_from_objects([*items, make.pod("p", affinity=affinity)]).pods

    assert (daemon.node_name, daemon.spec.required_nodes) == ("a", None)
    assert (plain.node_name, len(plain.spec.required_nodes)) == ("", 1)


def test_an_old_revision_has_no_template():
    assert cluster_from_objects(make.workload("old", [])).controllers[0].template is None


def test_volumes_are_sorted_into_what_they_mean():
    pod = read_pod(
        claims=["data"],
        volumes=[
            {"name": "host", "hostPath": {"path": "/var"}},
            {"name": "disk", "emptyDir": {}},
            {"name": "ram", "emptyDir": {"medium": "Memory"}},
            {"name": "ebs", "awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-1"}},
            {"name": "model", "image": {"reference": "weights:1"}},
        ],
    )

    assert pod.claims == ("data",)
    assert pod.spec.local_volumes == ("host", "disk")
    assert pod.spec.inline_disks == (InlineDisk("awsElasticBlockStore", "vol-1"),)
    assert pod.spec.image_volumes == ("weights:1",)


def test_in_tree_storage_counts_under_its_csi_driver():
    disk = {"volumeID": "aws://us-east-1a/vol-1"}
    volume = make.volume("pv", csi=None, awsElasticBlockStore=disk, capacity={"storage": "8Ei"})
    old_class = make.storage_class(provisioner="kubernetes.io/aws-ebs")
    cluster = cluster_from_objects([volume, old_class])

    assert (cluster.volumes[0].driver, cluster.volumes[0].handle) == (make.EBS, "vol-1")
    assert cluster.storage_classes[0].provisioner == make.EBS


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resourceClaims"),
        ({"workloadRef": {"name": "gang"}}, "workloadRef"),
        ({"schedulingGroup": {"podGroupName": "gang"}}, "schedulingGroup"),
        ({"tolerations": [{"key": "sla", "operator": "Gt"}]}, "tolerations with Gt or Lt"),
    ],
)
def test_fields_that_are_not_simulated_are_named(fields, named):
    assert read_pod(**fields).spec.unmodelled == (named,)


def test_a_status_is_kept_only_where_it_says_more_than_the_spec():
    def running_with(cpu):
        resources = {"requests": {"cpu": cpu, "memory": "128Mi"}}
        return read_pod(status={"containerStatuses": [{"name": "app", "resources": resources}]})

    assert running_with("100m").statuses == ()
    assert requested_now(running_with("2"))["cpu"] == 2000


def test_an_oom_kill_is_kept_with_how_long_the_container_ran():
    times = {"startedAt": "2026-12-01T08:00:00Z", "finishedAt": "2026-12-01T08:02:00Z"}
    status = {"name": "app", "lastState": {"terminated": {"reason": "OOMKilled", **times}}}
    pod = read_pod(status={"containerStatuses": [status]})
    assert pod.statuses[0].oom_killed_after == timedelta(minutes=2)


def test_a_budget_with_an_old_or_missing_status_is_stale():
    fresh, old = make.budget("a"), make.budget("b", status={"observedGeneration": 0})
    missing = make.budget("c") | {"status": None}
    budgets = cluster_from_objects([fresh, old, missing]).budgets
    assert [budget.stale for budget in budgets] == [False, True, True]


def test_a_null_selector_differs_from_an_empty_one():
    items = [make.budget("a", selector=None), make.budget("b", selector={})]
    nothing, everything = cluster_from_objects(items).budgets

    assert nothing.selector is None
    assert everything.selector.matches({})


@pytest.mark.parametrize(
    ("labels", "provider_id", "fact", "expected"),
    [
        ({"beta.kubernetes.io/instance-type": "m5.large"}, "", "instance_type", "m5.large"),
        ({"failure-domain.beta.kubernetes.io/zone": "eu-west-1b"}, "", "zone", "eu-west-1b"),
        ({"kubernetes.io/os": "windows"}, "", "os", "windows"),
        ({"k8s.amazonaws.com/accelerator": "t4"}, "", "gpu_resource", "nvidia.com/gpu"),
        ({"eks.amazonaws.com/compute-type": "fargate"}, "", "is_fargate", True),
        ({"node-role.kubernetes.io/master": ""}, "", "is_control_plane", True),
        ({}, "eks-hybrid:///us-east-1/c/n", "is_hybrid", True),
        ({}, "gce://project/zone/i-1", "instance_id", None),
        ({}, "aws:////i-0abc", "instance_id", "i-0abc"),
    ],
)
def test_nodes_of_every_sort_are_read(labels, provider_id, fact, expected):
    spec = {"providerID": provider_id}
    node = make.resource("v1", "Node", "n", metadata={"labels": labels}, spec=spec)
    assert getattr(cluster_from_objects([node]).nodes[0], fact) == expected
