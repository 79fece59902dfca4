import random
from datetime import timedelta

import pytest

from kube_sunset.candidates.overrides import TAG_PREFIX
from kube_sunset.candidates.selection import select_candidates
from kube_sunset.candidates.utilization import Meter
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.memory import Memory
from kube_sunset.model.reasons import Code
from tests.support.data import NOW, cluster_path, read_items
from tests.support.objects import node, pod, situation, taint, workload

PRESET = {"preset": "cluster-autoscaler"}
SIZE = {"cpu": "4000m", "memory": "16Gi"}
DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DISRUPT = "karpenter.sh/do-not-disrupt"
ON_COMPLETION = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "on-completion"}
GPU = "nvidia.com/gpu"


def select(items, **options):
    given = situation(items, **options)
    return select_candidates(given, assess_drain(given))


def codes(items, **options):
    return [reason.code for reason in select(items, **options).rejected.get("a", ())]


def names(nodes):
    return [each.name for each in nodes]


def cloud(*groups):
    return CloudFacts(groups={group.name: group for group in groups})


def loaded(cpu, memory="1Gi"):
    return [node("a", **SIZE), *workload("web", ["a"], cpu=cpu, memory=memory)]


def being_deleted(seconds_ago):
    return [taint("ToBeDeletedByClusterAutoscaler", str(int(NOW.timestamp()) - seconds_ago))]


def test_empty_nodes_then_previous_candidates_come_first():
    items = [
        *(node(name, group="g1") for name in ("n1", "n2", "n3", "n4")),
        node("n5", group="g2"),
        node("n6", group=None),
        *workload("web", ["n1", "n2"]),
    ]
    selection = select(
        items,
        cloud=cloud(
            CloudGroup(name="g1", desired_size=4, min_size=1),
            CloudGroup(name="g2", desired_size=2, min_size=2),
        ),
        memory=Memory(unneeded_since={"n2": NOW, "n4": NOW}),
        **PRESET,
    )
    assert names(selection.ordered) == ["n4", "n3", "n2", "n1"]
    assert len(selection.destinations) == 6
    assert selection.previous == {"n2", "n4"}
    assert {name: [r.code for r in each] for name, each in selection.rejected.items()} == {
        "n5": [Code.GROUP_MINIMUM],
        "n6": [Code.NO_GROUP],
    }


def test_the_rest_go_by_wasted_memory_and_then_name():
    items = [
        *map(node, "abcde"),
        *workload("large", ["a"], memory="2Gi"),
        *workload("small", ["b", "c"], memory="1Gi"),
        pod("batch", "d", annotations=ON_COMPLETION, memory="3Gi"),
    ]
    assert names(select(items, **PRESET).ordered) == ["e", "d", "b", "c", "a"]


def test_a_one_off_plan_does_not_count_on_a_pod_finishing():
    items = [node("a"), pod("batch", "a", annotations=ON_COMPLETION)]
    assert codes(items) == [Code.ON_COMPLETION]
    assert codes(items, memory=Memory()) == []


@pytest.mark.parametrize(
    ("cpu", "memory", "ignore", "share", "expected"),
    [
        ("1200m", "7Gi", False, 0.5, []),
        ("1600m", "5Gi", False, 0.55, [Code.BUSY]),
        ("1600m", "5Gi", True, 0.470588, []),
    ],
)
def test_utilisation_may_equal_the_threshold(cpu, memory, ignore, share, expected):
    items = loaded(cpu, memory) + workload("d", ["a"], kind="DaemonSet", cpu="600m", memory="1Gi")
    options = {"scale_down": {"ignore_daemonsets_utilization": ignore}, **PRESET}
    given = situation(items, **options)
    usages = Meter(given, ()).usages(given.cluster.nodes[0], given.policy.scale_down)
    assert max(usage.share for usage in usages) == pytest.approx(share, abs=1e-6)
    assert codes(items, **options) == expected


def test_a_busy_node_is_told_its_numbers():
    (reason,) = select(loaded("2200m"), **PRESET).rejected["a"]
    assert "2200m of the node's 4000m cpu, which is 55.0%" in reason.message
    assert "threshold of 50%" in reason.message


def test_by_default_even_an_overcommitted_node_is_a_candidate():
    assert codes(loaded("5")) == []


def test_mirror_pods_can_be_ignored_and_must_leave_something():
    def with_mirror(cpu, ignore):
        mirror = pod("m", "a", cpu=cpu, annotations={"kubernetes.io/config.mirror": "x"})
        settings = {"ignore_mirror_pods_utilization": ignore}
        return codes([*loaded("500m"), mirror], scale_down=settings, **PRESET)

    assert with_mirror("2", False) == [Code.BUSY]
    assert with_mirror("2", True) == []
    assert with_mirror("4", True) == [Code.UNEXPECTED]


def test_expendable_and_long_terminating_pods_are_not_counted():
    gone = {"deletionTimestamp": (NOW - timedelta(minutes=2)).isoformat()}
    extra = [pod("old", "a", cpu="2", metadata=gone), pod("filler", "a", cpu="2", priority=-11)]
    assert codes(loaded("1") + extra, **PRESET) == []


def test_a_gpu_node_is_judged_by_its_gpus_alone():
    def gpu_node(requested, **fields):
        wanted = {GPU: requested}
        return [node("a", **SIZE, **fields), *workload("ml", ["a"], cpu="4", requests=wanted)]

    four = {"allocatable": {GPU: "4"}}
    assert codes(gpu_node(2, **four), **PRESET) == []
    assert codes(gpu_node(3, **four), **PRESET) == [Code.BUSY]
    assert codes(gpu_node(3, **four), scale_down={"utilization_threshold": 0.1}) == []
    assert codes(gpu_node(3, labels={"k8s.amazonaws.com/accelerator": "t4"}), **PRESET) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"annotations": {DISABLED: "true"}}, [Code.DISABLED]),
        ({"annotations": {DISABLED: "True"}}, []),
        ({"annotations": {DISRUPT: "true"}}, [Code.DISABLED]),
        ({"annotations": {DISRUPT: "17h"}}, [Code.PROTECTED]),
        ({"annotations": {DISRUPT: "16h"}}, []),
        ({"taints": being_deleted(300)}, []),
        ({"taints": [taint("ToBeDeletedByClusterAutoscaler", "soon")]}, []),
        ({"ready": False}, []),
        ({"memory": "0"}, [Code.UNEXPECTED]),
        ({"labels": {"node-role.kubernetes.io/control-plane": ""}}, [Code.CONTROL_PLANE]),
        ({"labels": {"eks.amazonaws.com/compute-type": "fargate"}}, [Code.NOT_EC2]),
        ({"labels": {"eks.amazonaws.com/compute-type": "hybrid"}}, [Code.NOT_EC2]),
        ({"group": None}, []),
    ],
)
def test_eligibility(fields, expected):
    assert codes([node("a", **fields), node("b")]) == expected


def test_every_reason_of_every_step_is_given():
    items = [node("a", ready=False, annotations={DISABLED: "true"}), pod("bare", "a", cpu="3")]
    options = {"groups": {"general": {"min_size": 1}}, "scale_down": {"unready_enabled": False}}
    assert codes(items, **options, **PRESET) == [
        Code.GROUP_MINIMUM,
        Code.DISABLED,
        Code.UNREADY_DISABLED,
        Code.BUSY,
        Code.NOT_REPLICATED,
    ]


@pytest.mark.parametrize("how", ["autoscaler", "karpenter", "deleted", "interrupted"])
def test_a_departing_node_is_no_destination_and_counts_against_the_minimum(how):
    taints = {"autoscaler": being_deleted(299), "karpenter": [taint("karpenter.sh/disrupted")]}
    going = node("a", taints=taints.get(how, ()))
    if how == "deleted":
        going["metadata"]["deletionTimestamp"] = NOW.isoformat()
    instance = going["spec"]["providerID"].rpartition("/")[2]
    facts = CloudFacts(interrupted=[instance] * (how == "interrupted"))
    selection = select([going, *map(node, "bc")], cloud=facts, groups={"general": {"min_size": 1}})
    assert [reason.code for reason in selection.rejected["a"]] == [Code.BEING_DELETED]
    assert names(selection.destinations) == names(selection.ordered) == ["b", "c"]
    assert selection.spare == {"general": 1}


def test_a_group_that_aws_did_not_size_is_held_unless_the_config_has_its_minimum():
    facts = cloud(CloudGroup(name="other", desired_size=1))
    assert codes([node("a")], cloud=facts) == [Code.NO_GROUP]
    assert codes([node("a")], cloud=facts, groups={"general": {"min_size": 0}}) == []
    assert codes([node("a")], cloud=cloud(CloudGroup(name="general"))) == [Code.NO_GROUP]


def test_an_assumed_minimum_and_a_misspelt_group_warn_once_each():
    items = [node("a"), node("b"), node("c", group="batch"), node("d", group="data")]
    stated = {"data": {"min_size": 0}, "genral": {"min_size": 2}}
    selection = select(items, groups=stated)
    (assumed,), (misspelt,) = selection.assumptions, selection.warnings
    assert "2 node groups (batch, general)" in assumed
    assert "genral" in misspelt and "nearest name is general" in misspelt


def tagged(**tags):
    tags = {TAG_PREFIX + key: value for key, value in tags.items()}
    return cloud(CloudGroup(name="general", desired_size=1, min_size=0, tags=tags))


def test_a_group_s_table_beats_its_tag_which_beats_the_general_setting():
    items, facts = loaded("2400m"), tagged(scaledownutilizationthreshold="0.7")
    stricter = {"general": {"utilization_threshold": 0.55}}
    assert codes(items, **PRESET) == [Code.BUSY]
    assert codes(items, cloud=facts, **PRESET) == []
    assert codes(items, cloud=facts, groups=stricter, **PRESET) == [Code.BUSY]


def test_tags_for_daemon_sets_and_gpus():
    daemons = loaded("1") + workload("d", ["a"], kind="DaemonSet", cpu="1500m")
    assert codes(daemons, cloud=tagged(), **PRESET) == [Code.BUSY]
    assert codes(daemons, cloud=tagged(ignoredaemonsetsutilization="true"), **PRESET) == []
    gpus = [node("a", allocatable={GPU: "4"}), *workload("ml", ["a"], requests={GPU: 1})]
    assert codes(gpus, cloud=tagged(scaledowngpuutilizationthreshold="0.2")) == [Code.BUSY]


def test_a_bad_tag_is_ignored_with_a_warning():
    selection = select(loaded("3"), cloud=tagged(scaledownutilizationthreshold="nan"), **PRESET)
    assert [reason.code for reason in selection.rejected["a"]] == [Code.BUSY]
    assert "scaledownutilizationthreshold=nan" in selection.warnings[0]


@pytest.mark.parametrize("preset", ["default", "cluster-autoscaler"])
def test_shuffled_input_gives_identical_output(preset):
    items = read_items(cluster_path("shop"))
    results = []
    for seed in range(4):
        random.Random(seed).shuffle(items)
        given = situation(items, preset=preset)
        drain = assess_drain(given)
        selection = select_candidates(given, drain)
        results.append((drain, selection, list(selection.rejected), list(drain.budgets)))
    assert selection.ordered and selection.rejected
    assert results == [results[0]] * 4
