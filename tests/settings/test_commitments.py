import pytest

from kube_sunset.model.errors import BadInputError
from kube_sunset.service.config_file import parse_policy, policy_toml

PLAN = '[[commitments]]\nkind = "compute"\nhourly = 6.68\ndiscount = 28\n'


@pytest.mark.parametrize("ends", ["2027-03-01", '"2027-03-01"', "2027-03-01T10:00:00Z"])
def test_commitments_are_printed_as_they_were_read(ends):
    policy = parse_policy(f'{PLAN}ends = {ends}\nrates = {{"m5.large" = 0.07}}\n{PLAN}', "c.toml")
    assert str(policy.commitments[0].ends) == "2027-03-01"
    assert parse_policy(policy_toml(policy), "c.toml") == policy


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("28", "0.28", "commitment 1: discount is in percent: write 28"),
        ("28", "128", "less than 100"),
        ("discount = 28", "", "needs hourly and discount"),
        ("compute", "instance", "needs its family"),
        ("compute", "reserved", "needs its type"),
        ("compute", "Compute", "the nearest is 'compute'"),
        ('kind = "compute"', "", "kind is missing"),
        ("hourly", "hourley", "nearest valid key is hourly"),
        ("[[commitments]]", "[commitments]", "in double brackets"),
        ("28", '28\nfamily = "m5"', "family does not go with"),
    ],
)
def test_a_slip_is_named(old, new, message):
    with pytest.raises(BadInputError, match=message):
        parse_policy(PLAN.replace(old, new), "c.toml")
