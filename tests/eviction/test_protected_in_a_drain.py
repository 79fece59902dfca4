"""Every output of a plan tells which of its pods are protected."""

import csv
import io

import pytest

from kube_sunset import advisor
from kube_sunset.report import summary
from kube_sunset.report.formats import Terminal, render_plan
from tests.eviction.hot_clusters import CRITICAL
from tests.support.objects import node, pod, situation, workload


@pytest.fixture(scope="module")
def cluster():
    items = [node("a"), node("b"), pod("debug", "b"), *workload("web", "ab")]
    return situation([*items, *workload("dns", "ab", **CRITICAL)], plan={"replace": False})


@pytest.fixture(scope="module")
def plan(cluster):
    return advisor.make_plan(cluster)[0]


@pytest.mark.parametrize("output", ["table", "wide", "markdown", "html", "runbook"])
def test_a_person_is_told(plan, output):
    text = " ".join(render_plan(plan, output, Terminal()).replace("\n#", " ").split())
    assert "1 critical pod (default/dns-0). Such a pod goes last in its step." in text


def test_the_csv_and_explain_name_it(cluster, plan):
    rows = csv.DictReader(io.StringIO(render_plan(plan, "csv", Terminal())))
    assert {row["node"]: row["protected_pods"] for row in rows} == {"a": "default/dns-0", "b": ""}
    pods = advisor.explain(cluster, "a")[1].pods
    assert [each.pod for each in pods if "protected" in each.summary] == ["default/dns-0"]


def test_a_step_in_another_order_is_admitted(plan):
    steps = tuple(step.model_copy(update={"evict": step.evict[::-1]}) for step in plan.steps)
    lines = summary.details(plan.model_copy(update={"steps": steps}))
    assert any("where room allows." in line for line in lines)
