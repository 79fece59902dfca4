"""With commitments, every output states cash. An m5.xlarge costs $140.16 a month."""

import csv
from functools import cache

import pytest

from kube_sunset.report.csv import render_csv
from tests.planning.plans import half_empty
from tests.planning.test_cash import compute, plan
from tests.report.test_summary import each_output, shown


@cache
def covered(nodes):
    """Of six nodes, two are needed. A plan at 25% off pays for so many."""
    return plan(half_empty(6), compute(nodes, ends="2027-03-01"))


@each_output
def test_cash_stands_beside_list_prices_with_what_opens_up(output):
    text = shown(covered(4.5), output)
    assert "Save $210 a month in cash (31% of the bill). At list prices that is $280." in text
    for part in ("$683", "$473", "2027-03-01", "about $280", "at most $0.77 an hour"):
        assert part in text
    assert "$841" not in text.partition("by namespace")[0]


@each_output
def test_what_is_assumed_about_outside_use_is_said_once(output):
    assert shown(covered(4.5), output).count("are taken to be this cluster") == 1


def test_only_nodes_that_stay_for_a_commitment_are_a_reason_to_renew_for_less():
    result = covered(4.5)
    assert "renew for less" in shown(result, "table")
    needed = [node.model_copy(update={"reasons": ()}) for node in result.nodes]
    assert "renew for less" not in shown(result.model_copy(update={"nodes": needed}), "table")


def test_the_csv_sums_to_the_cash():
    rows = [*csv.DictReader(render_csv(covered(4.5)).splitlines())]
    sums = [sum(float(row[c]) for row in rows) for c in ("monthly_saving", "list_monthly_saving")]
    assert sums == pytest.approx([210.24, 280.32])


def test_a_cluster_that_is_all_paid_for_is_offered_nothing():
    result = covered(6)
    text = shown(result, "table")
    assert text.startswith("No saving in cash: your commitments pay for the nodes anyway.")
    assert "Keep 6 nodes: 6 already paid for." in text
    assert {lever.status for lever in result.overview.levers} == {"none"}


def test_with_no_commitment_it_says_so_and_what_is_safe_to_commit_to():
    text = shown(plan(half_empty(6)), "table")
    assert "No Savings Plan or reservation is counted." in text
    assert "Safe to commit to: at most $0.38 an hour" in text
