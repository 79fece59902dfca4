from functools import partial

import pytest

from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.requests import requested
from kube_sunset.model.selectors import Taint
from kube_sunset.scheduler.new_node import model_offer
from tests.replacements.builders import SPOT, ZONE_A, bundled, karpenter_node
from tests.support.objects import (
    GROUP,
    INSTANCE_TYPE,
    csi_node,
    node,
    pod,
    situation,
    taint,
    workload,
)

MIB = 2**20


def offer(items, instance_type="m6a.xlarge", zone=ZONE_A, read=situation):
    found = read([*items, *workload("web", ["a"])])
    return model_offer(found, found.group_by_node["a"], instance_type, zone)


def shape(found):
    room = found.node.allocatable
    return room["cpu"], room["memory"] // MIB, room["pods"]


def daemon_set(name, nodes, **spec):
    return workload(name, nodes, kind="DaemonSet", **spec)


def daemon_cpu(found):
    return {each.name: requested(each.spec)["cpu"] for each in found.daemons}


def test_a_live_type_has_the_least_of_its_nodes_and_no_more_than_the_catalogue():
    nodes = [node("a", cpu="3500m", pods=110), node("b", memory="14000Mi", pods=110)]
    assert shape(offer(nodes, "m5.xlarge")) == (3500, 14000, 58)


def test_a_new_type_has_what_the_catalogue_states():
    assert shape(offer([node("a")], "c6a.large")) == (1930, 3258, 29)


@pytest.mark.parametrize(
    ("instance_type", "expected"),
    [
        ("m5.large", (1930, 7577 - 574 - 100, 29)),
        ("m5.4xlarge", (15890, 60620 - (255 + 11 * 234) - 100, 110)),
        ("m5.24xlarge", (95690, 363724 - (255 + 11 * 737) - 100, 250)),
    ],
)
def test_the_rules_of_the_node_image_apply_where_nothing_is_stated(instance_type, expected):
    live = node("a", cpu="4", memory="15Gi")
    assert shape(offer([live], instance_type, read=bundled)) == expected


def test_what_the_kubelets_keep_beyond_the_rules_is_kept_on_a_new_type():
    live = node("a", pods=29)
    live["status"]["allocatable"] |= {"cpu": "3000m", "memory": f"{16384 - 993 - 1000}Mi"}
    cpu, memory, pods = shape(offer([live], "m5.large", read=bundled))
    assert (cpu, memory, pods) == (1930 - 920, 6903 - 1000, 14)


def test_the_disk_is_the_smallest_in_the_group_and_said_to_be_assumed():
    small_disk = node("b", allocatable={"ephemeral-storage": "20Gi"})
    found = offer([node("a"), small_disk])
    assert found.node.allocatable["ephemeral-storage"] == 20 * 2**30
    assert "assumed" in found.notes[0]


def test_gpus_follow_the_size_and_other_devices_are_not_counted_on():
    devices = {"nvidia.com/gpu": "1", "vpc.amazonaws.com/pod-eni": "9"}
    labels = {"k8s.amazonaws.com/accelerator": "t4", "nvidia.com/gpu.count": "1"}
    live = node("a", instance_type="g4dn.xlarge", allocatable=devices, labels=labels)
    found = offer([live], "g4dn.12xlarge", read=bundled).node
    assert found.allocatable["nvidia.com/gpu"] == 4
    assert "vpc.amazonaws.com/pod-eni" not in found.allocatable
    assert found.labels["k8s.amazonaws.com/accelerator"] == "t4"
    assert found.labels["nvidia.com/gpu.count"] == "4"


def test_labels_are_those_of_the_group_the_zone_and_the_type():
    def in_zone(name, letter, **labels):
        zone = f"us-east-1{letter}"
        labels |= {
            "team": "shop",
            "beta.kubernetes.io/instance-type": "m5.xlarge",
            "machine": "m5.xlarge",
            "topology.ebs.csi.aws.com/zone": zone,
            "topology.k8s.aws/zone-id": f"use1-az{ord(letter) - 96}",
        }
        return node(name, zone=zone, labels=labels)

    nodes = [in_zone("a", "a", debug="on"), in_zone("b", "b")]
    found = offer(nodes, zone="us-east-1b")
    labels = found.node.labels
    assert labels["team"] == "shop"
    assert labels[INSTANCE_TYPE] == labels["beta.kubernetes.io/instance-type"] == "m6a.xlarge"
    assert labels["topology.ebs.csi.aws.com/zone"] == found.node.zone == "us-east-1b"
    assert labels["topology.k8s.aws/zone-id"] == "use1-az2"
    assert labels["kubernetes.io/hostname"] not in ("a", "b")
    assert found.unknown_labels == {"debug", "machine"}
    assert offer(nodes, zone="us-east-1c") is None


@pytest.mark.parametrize("prefix", ["karpenter.k8s.aws", "eks.amazonaws.com"])
def test_a_pool_takes_any_type_and_its_instance_labels_are_rewritten(prefix):
    facts = {"family": "m5", "cpu": "4", "cpu-manufacturer": "intel", "network-bandwidth": "1250"}
    labels = {f"{prefix}/instance-{fact}": value for fact, value in facts.items()}
    found = offer([karpenter_node("a", labels=labels)], "c6a.large")
    assert found.new_group is None
    assert [found.node.labels.get(key) for key in labels] == ["c6a", "2", "amd", None]


def test_a_new_type_in_a_managed_group_is_a_new_group():
    assert offer([node("a")], "m5.xlarge").new_group is None
    found = offer([node("a")])
    assert found.group == "general"
    assert found.new_group == found.node.labels[GROUP] == "general-m6a-xlarge"


@pytest.mark.parametrize("other", ["general-m6a-xlarge", "x" * 63])
def test_a_new_groups_name_is_free_and_fits_a_label(other):
    nodes = [node("a", group=other if len(other) == 63 else "general"), node("b", group=other)]
    name = offer(nodes).new_group
    assert name != other
    assert len(name) <= 63


def test_only_lasting_taints_are_inherited():
    transient = [
        taint("ToBeDeletedByClusterAutoscaler", "1"),
        taint("karpenter.sh/disrupted"),
        taint("ebs.csi.aws.com/agent-not-ready", effect="NoExecute"),
    ]
    live = node("a", taints=[taint("dedicated", "db"), *transient], unschedulable=True)
    found = offer([live]).node
    assert found.taints == (Taint("dedicated", "db"),)
    assert not found.unschedulable


def test_daemon_sets_start_where_their_templates_let_them():
    everywhere = [{"operator": "Exists"}]
    items = [
        node("a", taints=[taint("dedicated")]),
        *daemon_set("logs", ["a"], cpu="200m", tolerations=everywhere),
        *daemon_set("intolerant", [], cpu="1"),
        *daemon_set("amd", [], tolerations=everywhere, nodeSelector={INSTANCE_TYPE: "m6a.xlarge"}),
        *daemon_set(
            "old", ["a"], tolerations=everywhere, nodeSelector={INSTANCE_TYPE: "m5.xlarge"}
        ),
    ]
    assert daemon_cpu(offer(items)) == {"amd": 100, "logs": 200}


def test_live_daemons_count_without_their_set_or_when_they_ask_for_more():
    raised_set, _ = daemon_set("raised", ["a"], cpu="100m")
    items = [
        node("a"),
        raised_set,
        *daemon_set("raised", ["a"], cpu="350m")[1:],
        *daemon_set("orphan", ["a"], cpu="70m")[1:],
        pod("proxy-a", "a", cpu="40m", annotations={"kubernetes.io/config.mirror": "x"}),
    ]
    assert daemon_cpu(offer(items)) == {"raised": 350, "orphan": 70, "proxy": 40}


def test_a_daemon_set_that_selects_the_old_name_is_counted_with_a_note():
    found = offer([node("a"), *daemon_set("agent", ["a"], nodeSelector={GROUP: "general"})])
    assert daemon_cpu(found) == {"agent": 100}
    assert any("default/agent" in note for note in found.notes)


@pytest.mark.parametrize(("name", "offered"), [("node-driver-registrar", False), ("logs", True)])
def test_a_type_that_the_csi_driver_shuns_is_not_offered(name, offered):
    only = {"node.kubernetes.io/instance-type": "m5.xlarge"}
    containers = [{"name": name, "image": "example.com/agent:1"}]
    items = [node("a"), *daemon_set("agent", ["a"], containers=containers, nodeSelector=only)]
    assert (offer(items) is not None) == offered
    assert offer(items, "m5.xlarge")


def test_there_is_no_offer_without_a_price_or_room_for_the_daemons():
    items = [node("a"), *daemon_set("agent", ["a"], cpu="2")]
    assert offer(items, "m6a.xlarge") is not None
    assert offer(items, "m6a.large") is None
    assert offer(items, "m99.large") is None


def registered(live, pods, image="Amazon Linux 2023", reserved_pods=None):
    """Give a node the pod limit and the memory that its image would register."""
    status = live["status"]
    status["nodeInfo"] = status.get("nodeInfo", {}) | {"osImage": image}
    status["capacity"] |= {"pods": str(pods), "memory": "15000Mi"}
    kept = 355 + 11 * (reserved_pods or pods)
    status["allocatable"] |= {"pods": str(pods), "memory": f"{15000 - kept}Mi"}
    return live


BOTTLEROCKET = "Bottlerocket OS 1.42.0 (aws-k8s-1.34)"


@pytest.mark.parametrize(
    ("live", "instance_type", "memory_and_pods"),
    [
        (registered(karpenter_node("a"), 58), "c6a.large", (3114, 29)),
        (registered(karpenter_node("a"), 110, reserved_pods=58), "c6a.large", (3114, 110)),
        (registered(karpenter_node("a"), 200, reserved_pods=58), "c6a.large", (3114, 200)),
        (registered(node("a"), 200, reserved_pods=58), "c6a.large", (3114, 110)),
        # Xen types take no prefixes, and a small type has few of them.
        (registered(karpenter_node("a"), 110, reserved_pods=58), "c4.large", (2878, 29)),
        (registered(karpenter_node("a"), 110, reserved_pods=58), "t3a.small", (1451, 98)),
        (registered(karpenter_node("a"), 110), "c6a.large", (2223, 110)),
        (registered(karpenter_node("a"), 58, BOTTLEROCKET), "c6a.large", (3114, 29)),
        (registered(karpenter_node("a"), 110, BOTTLEROCKET), "c6a.large", (2223, 110)),
        (registered(karpenter_node("a"), 110, BOTTLEROCKET), "c6a.4xlarge", (28745, 110)),
        # A limit below what the interfaces give is no sign of prefixes, but reserves all the same.
        (
            registered(karpenter_node("a", instance_type="m5.4xlarge"), 110, BOTTLEROCKET),
            "c6a.large",
            (2223, 29),
        ),
    ],
)
def test_the_pod_limit_and_its_memory_carry_over(live, instance_type, memory_and_pods):
    assert shape(offer([live], instance_type, read=bundled))[1:] == memory_and_pods


def test_bottlerocket_reserves_more_than_a_catalogue_states():
    assert shape(offer([registered(node("a"), 110, BOTTLEROCKET)], "c6a.large"))[1] == 2223


@pytest.mark.parametrize(
    ("own", "limit", "instance_type", "expected"),
    [
        ("m7i.xlarge", 31, "m6a.large", 27 - 1 - 2),
        ("m7i.xlarge", 31, "m6a.xlarge", 27 - 1 - 3),
        ("m7i.xlarge", 31, "m5d.4xlarge", 25 - 1 - 4),
        ("m7i.xlarge", 31, "g5.48xlarge", 9 - 1 - 6),
        ("m7i.xlarge", 31, "m7a.large", 31),
        ("m7i.xlarge", 31, "m7g.large", 24),
        ("m4.xlarge", 38, "c4.large", 38),
        # The live limit shows four reserved attachments, or was set by a flag.
        ("m7i.xlarge", 28, "m6a.large", 27 - 4 - 2),
        ("m5.xlarge", 10, "m7i.large", 10),
    ],
)
def test_the_volume_limit_follows_the_ebs_drivers_rules(own, limit, instance_type, expected):
    found = offer([node("a", instance_type=own), csi_node("a", limit)], instance_type, read=bundled)
    assert found.node.volume_limits == {"ebs.csi.aws.com": expected}


@pytest.mark.parametrize(
    ("instance_type", "daemons", "offered"),
    [("t3a.nano", 0, False), ("t3.micro", 0, False), ("t3.small", 3, True), ("t3.small", 8, False)],
)
def test_system_pods_need_memory_that_they_do_not_request(instance_type, daemons, offered):
    sets = [o for n in range(daemons) for o in daemon_set(f"d{n}", ["a"], cpu="10m", memory="0")]
    found = offer([registered(node("a"), 58), *sets], instance_type, read=bundled)
    assert (found is not None) == offered


@pytest.mark.parametrize(
    ("facts", "offered", "labels", "launched"),
    [
        ({}, None, None, ["m6i.xlarge"]),
        ({}, ("m5.xlarge",), None, ["m5.xlarge"]),
        ({"launches_in_order": False}, None, None, []),
        ({}, None, SPOT, []),
        (None, None, None, []),
    ],
)
def test_a_group_of_several_types_is_grown_only_for_one_it_is_sure_to_launch(
    facts, offered, labels, launched
):
    types = ("m6i.xlarge", "m5.xlarge")
    groups = {"general": CloudGroup(name="general", instance_types=types, **facts or {})}
    cloud = CloudFacts(
        groups={} if facts is None else groups, offerings={ZONE_A: offered} if offered else {}
    )
    nodes = [node("a", labels=labels), node("b", instance_type="m6i.xlarge", labels=labels)]
    read = partial(situation, cloud=cloud)
    assert [name for name in types if not offer(nodes, name, read=read).new_group] == launched
