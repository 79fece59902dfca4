"""How reservations and Savings Plans apply to an hour's usage."""

from random import Random

import numpy as np
import pytest

from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.pricing.commitments import Instance, Terms, Usage, cash, settle

# The example in AWS's Savings Plans user guide: units in one hour, and the price of a unit on
# demand, under a Compute plan and under an Instance plan.
GUIDE = {
    "r5.4xlarge": (4, 1.00, 0.70, 0.60),
    "m5.24xlarge": (1, 10.00, 8.20, 7.80),
    "fargate-vcpu": (400, 0.04, 0.03, None),
    "fargate-gb": (1600, 0.004, 0.003, None),
    "lambda-gb-seconds": (1_500_000, 0.000015, 0.00001275, None),
    "lambda-million-requests": (1, 0.20, 0.20, None),
}


def compute(hourly):
    rates = {name: row[2] for name, row in GUIDE.items()}
    rates["m5.24xlarge/windows"] = rates.pop("m5.24xlarge")
    return {"kind": "compute", "hourly": hourly, "rates": rates}


def terms(*stated):
    return [Terms.of(Commitment(**each), {"m5.xlarge": 0.192}.get) for each in stated]


def usage(counts):
    return Usage([*counts], np.array([*counts.values()], float).reshape(len(counts), -1))


def left(counts, *stated):
    return settle(usage(counts), terms(*stated)).left.counts[:, 0].round(6).tolist()


def m5(size, zone="us-east-1a", **fields):
    price = {"large": 0.096, "xlarge": 0.192, "4xlarge": 0.768}[size]
    return Instance(f"m5.{size}", zone, price, **fields)


def reserved(instance_type, count, **fields):
    return {"kind": "reserved", "type": instance_type, "count": count, "hourly": 0.1, **fields}


@pytest.mark.parametrize(
    ("stated", "on_demand"),
    [
        ([], 59.10),
        ([compute(50)], 0),
        ([compute(2)], 56.24),
        ([compute(19.60)], 32.70),
        ([compute(18.20), reserved("r5.4xlarge", 2)], 32.70),
        (
            [
                compute(16.80),
                {"kind": "instance", "family": "r5", "hourly": 3, "rates": {"r5.4xlarge": 0.6}},
            ],
            32.70,
        ),
    ],
)
def test_the_user_guides_example_to_the_cent(stated, on_demand):
    counts = {
        Instance(name, "", price, is_linux=name != "m5.24xlarge"): units
        for name, (units, price, _, _) in GUIDE.items()
    }
    assert round(settle(usage(counts), terms(*stated)).left.spend[0], 2) == on_demand


def test_a_regional_reservation_covers_any_size_of_its_family_smallest_first():
    counts = {m5("4xlarge"): 1, m5("large"): 2, Instance("m6a.large", "", 0.0864): 1}
    assert left(counts, reserved("m5.xlarge", 3)) == [0.5, 0, 1]


def test_a_zonal_reservation_covers_one_type_in_one_zone_and_goes_first():
    counts = {m5("xlarge"): 1, m5("xlarge", "us-east-1b"): 1, m5("large"): 1}
    zonal = reserved("m5.xlarge", 2, zone="us-east-1a")
    assert left(counts, zonal) == [0, 1, 1]
    assert left(counts, reserved("m5.xlarge", 1.5), zonal) == [0, 0, 0]


def test_an_accelerator_reservation_takes_no_other_size():
    assert left({Instance("g5.2xlarge", "", 1.212): 1}, reserved("g5.xlarge", 2)) == [1]


def test_nothing_covers_spot_and_no_linux_reservation_covers_windows():
    plan = {"kind": "compute", "hourly": 9, "discount": 28}
    assert left({m5("xlarge", is_spot=True): 1}, plan, reserved("m5.xlarge", 1)) == [1]
    assert left({m5("xlarge", is_linux=False): 1}, reserved("m5.xlarge", 1)) == [1]


def test_what_is_unused_in_one_hour_does_not_pay_for_another():
    plan = {"kind": "compute", "hourly": 0.96, "discount": 50}
    assert cash(usage({m5("xlarge"): [10, 10]}), terms(plan)) == pytest.approx(0.96)
    assert cash(usage({m5("xlarge"): [0, 20]}), terms(plan)) == pytest.approx(1.92)


def test_a_reservation_follows_from_any_two_of_its_terms():
    whole = {"count": 2, "hourly": 0.192, "discount": 50}
    for missing in whole:
        stated = {key: value for key, value in whole.items() if key != missing}
        [found] = terms({"kind": "reserved", "type": "m5.xlarge", **stated})
        assert (found.fee, found.units) == pytest.approx((0.192, 2))


@pytest.mark.parametrize("seed", range(20))
def test_a_node_saves_between_nothing_and_its_price(seed):
    random = Random(seed)
    kinds = [m5("large"), m5("4xlarge"), Instance("c5.xlarge", "us-east-1b", 0.17)]
    counts = {each: random.randint(1, 6) for each in kinds}
    stated = terms(
        {"kind": "compute", "hourly": random.uniform(0, 2), "discount": 28},
        {"kind": "instance", "family": "c5", "hourly": random.uniform(0, 1), "discount": 37},
        reserved("m5.xlarge", random.randint(1, 9)),
    )
    for gone in kinds:
        after = usage(counts | {gone: counts[gone] - 1})
        assert -1e-9 <= cash(usage(counts), stated) - cash(after, stated) <= gone.price + 1e-9
