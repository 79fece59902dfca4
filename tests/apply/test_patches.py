"""The printed patches, run by kubectl, do to a real cluster what the priced fixes assume."""

import subprocess
from copy import deepcopy
from dataclasses import replace

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.explain.blockers.fixes import assume_fixed
from kube_sunset.kube.client import connect
from kube_sunset.kube.live import read_live
from kube_sunset.model.plan import Plan
from tests.apply.held_clusters import A_AND_B, HELD, NOT_SAFE, held_cluster
from tests.apply.live import cli
from tests.support.api import wait
from tests.support.objects import budget, node, situation, workload
from tests.support.tools import tool


def on_the_plane(plane, planned):
    return replace(planned, cluster=read_live(connect(plane.kubeconfig, None)))


def patch(plane, blocker, folder):
    for cause in blocker.causes:
        options = [f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={folder}"]
        result = subprocess.run([tool("kubectl"), *options, *cause.patch], capture_output=True)
        assert result.returncode == 0, result.stderr


def is_current(listed):
    return listed["status"].get("observedGeneration") == listed["metadata"]["generation"]


def patched_parts(cluster):
    """No controller runs here: it is the top template that changes, and a budget's spec."""
    top = [each.template for each in cluster.controllers if each.owner is None]
    limits = [(each.name, each.min_available, each.max_unavailable) for each in cluster.budgets]
    return top, limits, [each.annotations for each in (*cluster.nodes, *cluster.pods)]


@pytest.mark.parametrize("name", sorted(HELD.keys() - {"volume"}))
def test_a_patch_makes_the_change_that_was_priced(name, plane, tmp_path_factory):
    # A Deployment's template is not read, so each workload's ReplicaSet stands alone.
    items = [item for item in deepcopy(held_cluster(name)) if item["kind"] != "Deployment"]
    for item in items:
        if item["kind"] == "ReplicaSet":
            item["metadata"].pop("ownerReferences", None)
    offline = situation(items, plan={"replace": False})
    [blocker] = make_plan(offline)[0].blockers
    plane.load(items)
    before = on_the_plane(plane, offline)

    patch(plane, blocker, tmp_path_factory.getbasetemp())

    real = patched_parts(on_the_plane(plane, offline).cluster)
    assert real == patched_parts(assume_fixed(offline, [blocker.id]).cluster)
    assert real != patched_parts(before.cluster)


def test_making_the_dearest_fix_and_planning_again_saves_what_was_promised(plane, tmp_path):
    items = [
        *A_AND_B,
        node("large", instance_type="m5.4xlarge"),
        *workload("web", ["large", "b"], cpu="500m"),
        budget("web", allowed=0, minAvailable=2),
        *workload("report", ["a"], annotations=NOT_SAFE),
    ]
    plane.load(items)
    plane.run()

    def plan_live():
        assert wait(lambda: all(map(is_current, plane.list("PodDisruptionBudget"))), 20, 0.1)
        return Plan.model_validate_json(cli(plane, "plan", "-o", "json").stdout)

    before = plan_live()
    dearest = before.blockers[0]
    assert [blocker.nodes for blocker in before.blockers] == [("large",), ("a",)]
    patch(plane, dearest, tmp_path)

    gained = plan_live().cost.monthly_saving - before.cost.monthly_saving
    assert gained == pytest.approx(dearest.monthly_saving, abs=0.011)
    assert gained > 500
