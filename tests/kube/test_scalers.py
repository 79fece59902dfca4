"""Who scales each group."""

import io
import json
from datetime import timedelta

import pytest

from kube_sunset.explain.summary import cluster_ref, group_summaries
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.service.snapshots import write_snapshot
from tests.support import objects as make
from tests.support.data import NOW

CA, NAME = "cluster-autoscaler", "app.kubernetes.io/name"
IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.1"
TAGS = {"k8s.io/cluster-autoscaler/enabled": "true"}
NODES = [make.node("a"), make.node("b", group="acme-batch")]
ASG = "eks-acme-batch-0ac5d1f2-1111-2222-3333-0123456789ab"
STATUS_FORMS = (
    "time: {}.5586 +0000 UTC\nautoscalerStatus: Running\nnodeGroups:\n- name: {}\n  health: x\n",
    "Cluster-autoscaler status at {}.1 +0000 UTC:\nNodeGroups:\n  Name:        {}\n  Health: x\n",
)


def autoscaler(image=IMAGE, container="main", **fields):
    return make.pod("ca", "a", containers=[make.container(container, image=image)], **fields)


def status(age=timedelta(0), form=STATUS_FORMS[0]):
    data = {"status": form.format(f"{NOW - age:%Y-%m-%d %H:%M:%S}", ASG)}
    return make.resource("v1", "ConfigMap", f"{CA}-status", "kube-system", data=data)


def scalers(*items, **options):
    return [each.scaled_by for each in group_summaries(make.situation(items, **options))]


@pytest.mark.parametrize(
    ("pod", "runs"),
    [
        (autoscaler(), True),
        (autoscaler("ecr.example/mirrored-cluster-autoscaler-arm64@sha256:ab"), True),
        (autoscaler("ecr.example/tools:7", f"aws-{CA}", labels={NAME: f"aws-{CA}"}), True),
        (autoscaler(ready=False), False),
        (autoscaler(metadata={"deletionTimestamp": make.CREATED}), False),
        (autoscaler(labels={NAME: f"clusterapi-{CA}"}), False),
        (autoscaler("k8s.io/cpa/cluster-proportional-autoscaler:1", CA, labels={"app": CA}), False),
        (autoscaler("registry.k8s.io/autoscaling/vpa-updater:1", "updater"), False),
        (autoscaler("quay.io/cluster-autoscaler-operator:1"), False),
        (autoscaler("registry.k8s.io/pause:3", CA, labels={"app": CA}), False),
        (make.workload(CA, [], kind="Deployment", containers=[{"image": IMAGE}])[0], False),
    ],
)
def test_only_a_running_cluster_autoscaler_counts(pod, runs):
    assert scalers(NODES[0], pod) == [CA if runs else "nobody"]
    assert cluster_ref(make.situation([NODES[0], pod])).autoscalers == (CA,) * runs


@pytest.mark.parametrize(
    ("facts", "scaler"),
    [
        ({"tags": TAGS}, CA),
        ({"tags": {"k8s.io/cluster-autoscaler/node-template/label/a": "b"}}, "nobody"),
        ({"tags": TAGS, "min_size": 1, "max_size": 1}, "nobody"),
        ({"tags": TAGS, "suspended_processes": ["Launch"]}, "nobody"),
    ],
)
def test_tags_count_only_beside_an_autoscaler(facts, scaler):
    cloud = CloudFacts(groups={"general": CloudGroup(name="general", **facts)})
    assert scalers(NODES[0], autoscaler(), cloud=cloud) == [scaler]
    assert scalers(NODES[0], cloud=cloud) == ["nobody"]


def test_a_self_managed_group_in_a_dump_needs_a_sign_of_its_own():
    marked = make.node("c", group=None, taints=[make.taint("DeletionCandidateOfClusterAutoscaler")])
    assert scalers(NODES[0], make.node("c", group=None), autoscaler()) == [CA, "nobody"]
    assert scalers(NODES[0], marked, autoscaler()) == [CA, CA]
    assert scalers(make.node("a", group=None), autoscaler()) == [CA]


@pytest.mark.parametrize("form", STATUS_FORMS)
def test_a_fresh_status_names_the_groups_that_are_scaled(form):
    assert scalers(*NODES, status(form=form)) == [CA, "nobody"]
    assert scalers(*NODES, status(timedelta(days=1), form)) == ["nobody", "nobody"]


def test_a_pool_is_scaled_unless_it_is_static_or_stopped():
    labels = {"karpenter.sh/nodepool": "pool"}
    node = make.node("a", group=None, labels=labels)
    auto = make.node("a", group=None, labels=labels | {"eks.amazonaws.com/compute-type": "auto"})
    stopped = make.workload("karpenter", [], kind="Deployment", labels={NAME: "karpenter"})

    assert scalers(node) + scalers(auto) == ["karpenter", "auto-mode"]
    assert scalers(node, *stopped) == ["nobody"]
    for spec in {"replicas": 1}, {"limits": {"cpu": 0}}:
        pool = make.resource("karpenter.sh/v1", "NodePool", "pool", spec=spec)
        assert scalers(node, pool) == ["nobody"]


def test_the_config_overrules_what_was_found():
    settings = {"scale_down": {"scaled_by": "nobody"}, "groups": {"general": {"scaled_by": CA}}}
    assert scalers(*NODES, autoscaler(), **settings) == ["nobody", CA]


@pytest.mark.parametrize("anonymize", [False, True])
def test_a_snapshot_keeps_the_signs_and_no_other_config_map(tmp_path, anonymize):
    other = make.resource("v1", "ConfigMap", "keys", "default", data={"status": "hunter2"})
    path, output = tmp_path / "source.json", io.BytesIO()
    items = [*NODES, autoscaler(), status(timedelta(days=1)), other]
    path.write_text(json.dumps(make.as_list(items)))
    write_snapshot(output, [str(path)], anonymize=anonymize)

    assert scalers(*json.loads(output.getvalue())["items"]) == [CA, "nobody"]
    assert b"hunter2" not in output.getvalue()
    assert (b"acme" in output.getvalue()) != anonymize
