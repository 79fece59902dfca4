"""The stripped and the anonymous snapshot."""

import io
import json
from importlib.resources import files

import pytest

from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.selectors import selects_node, tolerated
from kube_sunset.service.snapshots import write_snapshot
from tests.kube import every_kind
from tests.planning.plans import plan, sample_plan
from tests.support import objects as make
from tests.support.data import cluster_path, read_items


@pytest.fixture
def snapshot(tmp_path):
    def written(items, **options):
        path, output = tmp_path / "source.json", io.BytesIO()
        path.write_text(json.dumps(make.as_list(items)))
        return write_snapshot(output, [str(path)], **options), output.getvalue()

    return written


def test_a_stripped_snapshot_reads_back_the_same_without_the_secrets(snapshot, read):
    cluster, content = snapshot(every_kind.items())

    assert read(content) == cluster
    assert json.loads(content)["kind"] == "List"
    assert b"hunter2" not in content


def test_the_bundled_sample_is_the_shop_cluster():
    sample = files("kube_sunset") / "data/sample.json.gz"
    assert read_cluster([str(sample)]) == read_cluster([str(cluster_path("shop"))])


def test_nothing_is_written_of_a_bad_dump(tmp_path):
    path, output = tmp_path / "nodes.json", io.BytesIO()
    path.write_text(json.dumps(make.node("a")))
    with pytest.raises(BadInputError):
        write_snapshot(output, [str(path)])
    assert output.getvalue() == b""


def test_an_anonymous_snapshot_has_no_name_uid_or_instance_id(snapshot):
    cluster, content = snapshot(every_kind.items(), anonymize=True)

    for private in ("acme", "example.com", cluster.nodes[0].instance_id, cluster.pods[0].uid):
        assert private.encode() not in content


def test_references_survive_anonymizing(snapshot, read):
    cluster = read(snapshot(every_kind.items(), anonymize=True)[1])
    node, (bare, _, database, web, _, agent) = cluster.nodes[0], cluster.pods

    assert agent.namespace == "kube-system"
    assert (node.instance_type, node.zone) == ("m5.xlarge", "us-east-1a")
    assert node.instance_id
    assert node.labels[make.HOSTNAME] == node.name == web.node_name
    assert node.volume_limits == {make.EBS: 25}
    assert web.spec.containers[0].image in node.images
    assert web.spec.node_selector.items() <= node.labels.items()
    assert selects_node(web.spec.required_nodes, node.name, node.labels)
    assert tolerated(node.taints[0], web.spec.tolerations)
    assert cluster.budgets[0].selector.matches(web.labels)
    assert cluster.workload_of(web).name == cluster.autoscalers[0].target_name
    assert set(web.annotations.values()) == {"30m", *web.spec.local_volumes}
    assert cluster.autoscalers[0].policies[0].controlled_resources == ("cpu",)
    claim = cluster.claim_by_key[f"{database.namespace}/{database.claims[0]}"]
    assert claim.volume_name in cluster.volume_by_name
    assert f"{bare.key}-{bare.spec.ephemeral_claims[0].name}" in cluster.claim_by_key


def test_aliases_sort_as_the_names_did(snapshot, read):
    names = ["a", "a-1", "ab", "fargate-x", "g", "kube-public", "kube-system", "m", "z"]
    items = [make.node(name, cpu=n + 1) for n, name in enumerate(names)]
    items += [make.pod("p", name, namespace=name, cpu=n + 1) for n, name in enumerate(names)]
    before, content = snapshot(items, anonymize=True)
    after = read(content)

    assert [(n.allocatable, n.is_fargate) for n in after.nodes] == [
        (n.allocatable, n.is_fargate) for n in before.nodes
    ]
    assert [pod.node_name for pod in after.pods] == [node.name for node in after.nodes]


def test_an_anonymous_snapshot_keeps_the_saving(snapshot):
    items = read_items(cluster_path("shop"))
    masked = json.loads(snapshot(items, anonymize=True)[1])["items"]
    saving = sample_plan("shop", True).cost.monthly_saving

    assert saving > 0
    again = plan(masked, replace=True, effort=1, max_new_groups=100)
    assert again.cost.monthly_saving == pytest.approx(saving)
