"""A configuration that the user writes."""

import json
from dataclasses import replace

import pytest

from kube_sunset.advisor import advise_groups
from kube_sunset.model.configuration import Configuration
from kube_sunset.model.errors import BadInputError
from kube_sunset.service.stored_files import read_configuration
from tests.backtest.runs import scaled
from tests.groups.test_advice import QUICK, STEADY, six_nodes
from tests.replacements.builders import bundled
from tests.support import objects as k8s

GROUP = {"name": "new", "like": "general", "instance_type": "m6a.xlarge", "max_size": 30}


@pytest.fixture
def backtest(tmp_path):
    def run(stated, encoding="utf-8", more=(), **policy):
        path = tmp_path / "groups.json"
        path.write_text(stated if isinstance(stated, str) else json.dumps(stated), encoding)
        situation = scaled([*six_nodes(), *more], STEADY, plan=QUICK, **policy)
        return advise_groups(situation, own=read_configuration(path))

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_backtested_as_typed(backtest, encoding):
    flags = {"--scale-down-utilization-threshold": 0.7, "balance-similar-node-groups": True}
    advice = backtest({"groups": [GROUP], "cluster_autoscaler_flags": flags}, encoding)
    assert advice.monthly_saving == pytest.approx(6 * (0.192 - 0.1728) * 730, abs=0.01)
    assert [*advice.changed_flags.values()] == ["0.7", "true"]
    assert (advice.is_users_own, advice.removed_groups) == (True, ("general",))


def test_the_advice_itself_can_be_backtested(backtest):
    advice = advise_groups(scaled(six_nodes(), STEADY, plan=QUICK))
    assert backtest(advice.model_dump_json()).monthly_bill_after == advice.monthly_bill_after


@pytest.mark.parametrize("change", [{"max_size": 4}, {"instance_type": "m6a.large"}])
def test_one_that_strands_pods_has_no_saving(backtest, change):
    advice = backtest({"groups": [GROUP | change]})
    assert advice.after.stranded_pod_hours >= 2 * 72
    assert advice.monthly_saving is None and advice.strands_pods


def test_pods_that_never_run_excuse_no_further_one(backtest):
    giants = k8s.workload("giant", [None] * 12, cpu="500")
    assert backtest({"groups": [GROUP | {"max_size": 5}]}, more=giants).monthly_saving is None


def test_a_present_group_keeps_the_sizes_that_are_left_out(backtest):
    stated = {"name": "general", "like": "general", "instance_type": "m5.xlarge"}
    advice = backtest({"groups": [stated]}, groups={"general": {"min_size": 9, "max_size": 12}})
    assert (advice.groups[0].status, advice.groups[0].min_size) == ("unchanged", 9)


def test_a_minimum_far_above_todays_size_is_billed_whole(backtest):
    advice = backtest({"groups": [GROUP | {"min_size": 400, "max_size": 400}]})
    assert advice.monthly_bill_after == pytest.approx(400 * 0.1728 * 730, abs=0.01)


@pytest.mark.parametrize(
    ("change", "flags", "warning"),
    [
        ({"zones": ["us-east-1a"]}, {}, "has a node in us-east-1b, us-east-1c any more"),
        ({"instance_type": "m7g.xlarge"}, {}, "m7g.xlarge is arm64"),
        ({"instance_type": "t3.xlarge"}, {}, "t3.xlarge is burstable"),
        ({"scaled_by": "karpenter"}, {}, "and not by the type m6a.xlarge"),
        ({}, {"expander": "priority"}, "does not model --expander=priority"),
        ({}, {"skip-nodes-with-system-pods": "false"}, "does not model --skip-nodes"),
    ],
)
def test_what_its_bill_does_not_show_is_a_warning(change, flags, warning):
    situation = scaled(six_nodes(), STEADY, plan=QUICK | {"effort": 0.001})
    own = Configuration(groups=[GROUP | change], cluster_autoscaler_flags=flags)
    advice = advise_groups(replace(situation, catalog=bundled([]).catalog), own=own)
    assert warning in " ".join(advice.warnings)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (
            {"groups": [GROUP | {"name": n, "min_size": 15_000, "max_size": None} for n in "ab"]},
            "add up to 30,000 nodes",
        ),
        ({"groups": []}, "from 1 to 1,000 groups"),
        ({"groups": [GROUP, GROUP]}, "'new' twice"),
        ({"groups": [GROUP | {"like": "generl"}]}, "The cluster's groups are general"),
        ({"groups": [GROUP | {"instance_type": "M6A.xlarg"}]}, "The nearest is m6a.xlarge"),
        ({"groups": [GROUP | {"zones": ["us-east-1f"]}]}, "nodes to copy only in us-east-1a"),
        ({"groups": [GROUP | {"min_size": 31}]}, "min_size 31 is above max_size 30"),
        ({"groups": [GROUP | {"min-size": 3}]}, "The nearest is min_size"),
        ({"groups": [GROUP], "autoscaler_flags": {}}, "nearest is cluster_autoscaler_flags"),
        (
            {"groups": [GROUP], "cluster_autoscaler_flags": {"expanders": "x"}},
            "nearest is expander",
        ),
        (
            {
                "groups": [GROUP],
                "cluster_autoscaler_flags": {"scale-down-utilization-threshold": 75},
            },
            "a share from 0 to 1",
        ),
        ({"schema_version": 2, "groups": [GROUP]}, "Upgrade kube-sunset"),
        ([GROUP], "it has no groups"),
    ],
)
def test_a_slip_is_named(backtest, stated, message):
    with pytest.raises(BadInputError, match=message):
        backtest(stated)
