"""The backtest beside recorded runs of a real Cluster Autoscaler 1.36 on generated demand."""

from functools import cache

import pytest

from kube_sunset.advisor import advise_groups
from kube_sunset.model.configuration import Configuration, GroupSpec
from tests.backtest.days import recorded


@cache
def backtested(name, configured_as):
    """Backtest the days of one run with the configuration of another."""
    situation, other = recorded(name, plan={"effort": 0.1})[0], recorded(configured_as)[1]
    groups = [
        GroupSpec(name=f"{like}-2", like=like, instance_type=kind, min_size=3, per_zone=True)
        for like, kind in other["types"].items()
    ]
    own = Configuration(groups=groups, cluster_autoscaler_flags=other["flags"])
    return advise_groups(situation, own=own)


@pytest.mark.parametrize("name", ["defaults", "tuned"])
def test_todays_configuration_costs_what_really_ran(name):
    advice = backtested(name, name)
    assert advice.monthly_bill_now == pytest.approx(advice.real.monthly_bill, rel=0.05)


def test_the_share_that_another_configuration_saves_is_what_it_really_saved():
    advice, tuned = backtested("defaults", "tuned"), backtested("tuned", "tuned")
    real = 1 - tuned.real.monthly_bill / advice.real.monthly_bill
    assert advice.monthly_saving / advice.monthly_bill_now == pytest.approx(real, abs=0.05)
