import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from msgspec import structs

from kube_sunset.advisor import make_plan
from kube_sunset.candidates.selection import select_candidates
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.reasons import Code
from kube_sunset.service.snapshots import write_snapshot
from tests.replacements.builders import karpenter_node, node_pool
from tests.support.objects import situation, workload

NEVER, FOR_NOW = Code.POOL_BUDGET, Code.POOL_SCHEDULE


def at(day, hour, month=12):
    return datetime(2026, month, day, hour, tzinfo=UTC)


WEDNESDAY_NOON = at(2, 12)


def pool_of(*others, **spec):
    """Node a has a pod, and b is empty."""
    nodes = [karpenter_node("a"), karpenter_node("b"), *others]
    found = situation([node_pool(**spec), *nodes, *workload("web", ["a"])])
    return replace(found, now=WEDNESDAY_NOON)


def selection(budgets, *others):
    found = pool_of(*others, disruption={"budgets": budgets})
    return select_candidates(found, assess_drain(found))


def closed(schedule, duration):
    return {"nodes": "0", "schedule": schedule, "duration": duration}


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([{"nodes": "1%"}], None),
        ([{"nodes": "5"}, {"nodes": "0%"}], (NEVER, None)),
        ([closed("0 9 * * mon-fri", "8h")], (FOR_NOW, at(2, 17))),
        ([closed("0 9 * * sat,sun", "8h")], None),
        ([closed("0 12 ? * *", "1h0m0s")], (FOR_NOW, at(2, 13))),
        ([closed("0 9 * * *", "3h")], None),
        ([closed("@daily", "14h"), closed("0 13 * * *", "5h")], (FOR_NOW, at(2, 18))),
        ([closed("0 0 * * 1-5", "24h")], (FOR_NOW, at(5, 0))),
        ([closed("0 0 */2 * wed", "13h")], (FOR_NOW, at(2, 13))),
        ([closed("@hourly", "1h")], (NEVER, None)),
        ([closed("0 25 * * *", "1h") | {"nodes": "3"}], (NEVER, None)),
        ([closed("0 9 * * 7", "1h")], (NEVER, None)),
        ([{"nodes": "3", "schedule": "@daily"}], (NEVER, None)),
    ],
)
def test_a_budget_holds_nodes_while_it_is_closed(budgets, expected):
    reasons = selection(budgets).rejected.get("a", ())
    assert [(each.code, each.until) for each in reasons] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("reasons", "held"), [(["Empty"], {"b"}), (["Underutilized"], {"a"}), (["Drifted"], set())]
)
def test_a_budget_holds_only_for_its_reasons(reasons, held):
    assert selection([{"nodes": "0", "reasons": reasons}]).rejected.keys() == held


@pytest.mark.parametrize(
    ("nodes", "held"), [("1", {"a", "b"}), ("33%", {"a", "b"}), ("34%", set())]
)
def test_an_unready_node_uses_up_a_budget_and_may_go_itself(nodes, held):
    dead = karpenter_node("c")
    dead["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    assert selection([{"nodes": nodes}], dead).rejected.keys() == held


def test_a_budget_below_the_number_of_candidates_is_stated():
    assert "1 node at a time" in selection([{"nodes": "10%"}]).assumptions[0]
    assert not selection([{"nodes": "2"}]).assumptions


@pytest.mark.parametrize("budget", [{"nodes": "some"}, closed("@daily", "soon")])
def test_a_malformed_budget_is_bad_input(budget):
    with pytest.raises(BadInputError, match="a budget's"):
        selection([budget])


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [
        ({"replicas": 2}, "blocked"),
        ({"disruption": {"budgets": [{"nodes": "0"}]}}, "blocked"),
        ({"disruption": {"budgets": [closed("0 9 * * *", "8h")]}}, "waiting"),
    ],
)
def test_a_plan_leaves_a_held_pool_alone(spec, verdict):
    plan, _ = make_plan(pool_of(**spec))
    assert not plan.steps
    assert {node.verdict for node in plan.nodes} == {verdict}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "underutilized"),
        ({"disruption": {"consolidationPolicy": "WhenUnderutilized"}}, "underutilized"),
        ({"disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m"}}, "empty"),
        ({"disruption": {"consolidateAfter": "Never"}}, "none"),
        ({"replicas": 2}, "none"),
    ],
)
def test_what_karpenter_consolidates(spec, expected):
    assert pool_of(**spec).cluster.node_pools[0].consolidation == expected


def test_an_anonymized_snapshot_keeps_what_a_v1beta1_pool_says(tmp_path):
    pool = node_pool(
        ("karpenter.k8s.aws/instance-cpu", "Gte", "4"),
        limits={"nodes": "3"},
        disruption={
            "consolidationPolicy": "WhenEmpty",
            "budgets": [closed("@daily", "8h") | {"reasons": ["Empty"]}],
        },
    )
    pool |= {"apiVersion": "karpenter.sh/v1beta1", "status": {"resources": {"nodes": "2"}}}
    items = [pool, karpenter_node("a"), *workload("web", ["a"])]
    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    output = io.BytesIO()
    write_snapshot(output, [str(dump)], anonymize=True)
    shared = json.loads(output.getvalue())
    (before,), (after,) = (situation(each).cluster.node_pools for each in (items, shared["items"]))
    assert before.budgets
    assert structs.replace(after, name="pool") == before
