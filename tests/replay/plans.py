"""The plans for the small cases and the sample clusters, as JSON."""

from functools import cache

from kube_sunset.advisor import make_plan
from tests.support.data import ANSWERS, case_path, read_items
from tests.support.objects import situation


def plan_for(items, **settings):
    plan, _ = make_plan(situation(items, plan=settings))
    return plan.model_dump(mode="json")


@cache
def plan_for_case(name):
    may_replace = bool(ANSWERS[name]["added_hourly_at_most"])
    return plan_for(read_items(case_path(name)), replace=may_replace)
