import re

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.explain.blockers.fixes import assume_fixed
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.errors import BadInputError
from tests.apply.held_clusters import A_AND_B, HELD, NOT_SAFE, held_cluster, web
from tests.support.objects import apart, budget, node, situation, workload

ONE_NODE = pytest.approx(0.192 * 730, abs=0.011)
AT_MINIMUM = CloudGroup(name="general", desired_size=3, min_size=3)


def planned(items, *fixed, replace=False, **options):
    return make_plan(situation(items, plan={"replace": replace}, **options), None, fixed)[0]


def summary(plan):
    return [
        (sorted(cause.kind for cause in blocker.causes), blocker.nodes, blocker.monthly_saving)
        for blocker in plan.blockers
    ]


@pytest.mark.parametrize("name", HELD)
def test_a_cause_is_found_and_priced_by_the_plan_without_it(name):
    plan = planned(held_cluster(name))
    assert summary(plan) == [([HELD[name][0]], ("a",), ONE_NODE)]
    [cause] = plan.blockers[0].causes
    assert re.fullmatch(r"[a-z0-9-]{1,24}", cause.id)
    assert (cause.workload is None) == (cause.object.kind == "Node")

    fixed = planned(held_cluster(name)[::-1], cause.id)
    assert (fixed.hypothetical, fixed.cost.monthly_saving) == (True, ONE_NODE)


def test_causes_that_free_a_node_only_together_are_one_blocker():
    items = [*A_AND_B, *web("aa", annotations=NOT_SAFE), budget("web", allowed=0)]
    plan = planned(items)
    assert summary(plan) == [(["annotation", "budget"], ("a",), ONE_NODE)]
    assert planned(items, plan.blockers[0].id).cost.monthly_saving == ONE_NODE
    assert not planned(items, plan.blockers[0].causes[0].id).steps


def test_a_placement_rule_behind_a_budget_is_shown_with_it():
    items = [*A_AND_B, *web("ab", affinity=apart("web")), budget("web", allowed=0)]
    assert summary(planned(items)) == [(["anti-affinity", "budget"], ("a",), ONE_NODE)]


def test_a_rule_that_forces_a_node_count_is_priced_whole():
    items = [*map(node, "abcd"), *web("abcd", affinity=apart("web"))]
    [(kinds, nodes, saving)] = summary(planned(items))
    assert (kinds, len(nodes), saving / 3) == (["anti-affinity"], 3, ONE_NODE)


def test_a_rule_is_not_blamed_where_the_room_is_needed_anyway():
    fillers = workload("filler", ["a", "a", "b"], cpu="1400m")
    assert not planned([*A_AND_B, *web("ab", affinity=apart("web")), *fillers]).blockers


def test_a_node_that_something_unfixable_holds_has_no_blocker():
    assert not planned([*A_AND_B, *web("b", annotations=NOT_SAFE)]).blockers


@pytest.mark.parametrize(
    ("source", "where"),
    [
        ({"groups": {"general": {"min_size": 3}}}, "in the config file"),
        ({"cloud": CloudFacts(groups={"general": AT_MINIMUM})}, "in AWS"),
    ],
)
def test_a_group_minimum_is_priced(source, where):
    plan = planned([*map(node, "abc"), *web()], **source)
    [blocker] = plan.blockers
    assert (blocker.causes[0].kind, blocker.monthly_saving / 2) == ("group-minimum", ONE_NODE)
    assert where in blocker.causes[0].fix


def test_a_group_maximum_that_stops_a_swap_is_priced():
    items = [node("a", instance_type="m5.4xlarge"), *web()]
    [blocker] = planned(items, replace=True, groups={"general": {"max_size": 1}}).blockers
    assert blocker.causes[0].kind == "group-maximum"
    free = planned(items, replace=True).cost.monthly_saving
    assert blocker.monthly_saving == pytest.approx(free, abs=0.011)
    assert free > 0


@pytest.mark.parametrize("cause_id", ["", "budget-00000000", "cpu-00000000-50", "cpu-", "\n$(x)"])
def test_an_unknown_id_is_refused(cause_id):
    with pytest.raises(BadInputError, match=r"^--assume-fixed: this cluster has no cause .*$"):
        assume_fixed(situation(held_cluster("percent")), [cause_id])
