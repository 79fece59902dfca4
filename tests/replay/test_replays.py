"""Our plans hold on a real control plane."""

import pytest

from tests.planning.plans import sample_plan
from tests.replay.plans import plan_for_case
from tests.support.data import ANSWERS, FIGURES, case_path, cluster_path, read_items
from tests.support.replay import replay


@pytest.mark.parametrize("name", [name for name, answer in ANSWERS.items() if answer["retire"]])
def test_small_case(plane, name):
    result = replay(read_items(case_path(name)), plan_for_case(name), plane=plane)
    assert result["faults"] == []
    assert result["hourly_after"] < result["hourly_before"]


@pytest.mark.parametrize(("replace", "peer"), [(False, "ca_tuned"), (True, "karpenter")])
def test_shop_ends_no_dearer_than_under_an_autoscaler(plane, replace, peer):
    items = read_items(cluster_path("shop"))
    result = replay(items, sample_plan("shop", replace).model_dump(mode="json"), plane=plane)
    assert result["faults"] == []
    assert result["hourly_after"] <= float(FIGURES["shop"][peer])
