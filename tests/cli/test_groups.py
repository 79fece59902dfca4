import json

import pytest
import yaml

from tests.support import objects

QUICK = ("--effort", "0.05")


@pytest.fixture
def dear(dump):
    """Three nodes with a label and a taint, for pods that a cheaper type can hold."""
    taint = {"key": "only", "value": "web", "effect": "NoSchedule"}
    names = ["a", "b", "c"]
    nodes = [objects.node(name, zone=f"us-east-1{name}") for name in names]
    for node in nodes:
        node["metadata"]["labels"] |= {"team": "web", "node-role.kubernetes.io/worker": ""}
        node["spec"]["taints"] = [taint]
    items = [*nodes, *objects.workload("web", names, cpu="2500m")]
    for each in items[3:]:
        spec = each["spec"].get("template", each)["spec"]
        spec["tolerations"] = [taint]
    return (*dump(items), *QUICK)


def saved(tmp_path, document):
    path = tmp_path / "groups.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def test_the_code_the_json_and_the_plan_name_the_same_groups(cli, dear, tmp_path):
    result = cli("groups", *dear, "-o", "json")
    new = {
        each["name"]: each["min_size"] for each in result.json["groups"] if each["status"] == "new"
    }
    final = cli("plan", *dear, "-o", "json").json["final_groups"]
    assert new == {each["name"]: each["size"] for each in final if each["name"] != each["like"]}

    file = saved(tmp_path, result.out)
    (entry,) = yaml.safe_load(cli("groups", "--show", file, "-o", "eksctl").out)[
        "managedNodeGroups"
    ]
    assert {entry["name"]: entry["desiredCapacity"]} == new
    assert entry["labels"] == {"team": "web"}
    assert entry["taints"] == [{"key": "only", "value": "web", "effect": "NoSchedule"}]
    assert cli("groups", "--show", file).out == cli("groups", *dear).out


def test_a_users_own_type_is_priced_and_needs_its_own_name_for_code(cli, dear, tmp_path):
    group = {"like": "general", "instance_type": "m5.2xlarge", "min_size": 3, "max_size": 3}

    def backtest(name, output):
        file = saved(tmp_path, {"groups": [group | {"name": name}]})
        return cli("groups", *dear, "--backtest", file, "-o", output)

    found = backtest("general", "json").json
    assert found["monthly_bill_after"] == pytest.approx(3 * 0.384 * 730)
    refused = backtest("general", "terraform")
    assert (refused.code, refused.out) == (2, "")
    assert "Give it another name" in refused.err
    assert 'resource "aws_eks_node_group" "large"' in backtest("large", "terraform").out


def test_a_bad_file_is_refused_before_any_cluster_is_read(cli, tmp_path):
    file = saved(tmp_path, {"groups": [{"name": "x"}]})
    assert "like" in cli("groups", "--backtest", file).refusal
    assert "not a report on groups" in cli("groups", "--show", file).refusal
    assert "only --output" in cli("groups", "--show", file, "--effort", "2").refusal
