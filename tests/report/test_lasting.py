"""Only a saving that lasts is told by the month, and every output says what a plan is sized for."""

import csv
import re

import pytest

from kube_sunset.model.messages import MESSAGE
from kube_sunset.model.plan import FinalGroup
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.report import summary
from kube_sunset.report.messages.email import render_subject
from kube_sunset.serverless.ledger import LedgerEntry
from kube_sunset.serverless.notifications import audience
from tests.report.sample_plans import with_demand
from tests.report.test_summary import PLAN, changed, each_output, message_of, shown
from tests.support.data import NOW

FIXED = with_demand(PLAN)
MIXED = with_demand(PLAN, "nobody", "cluster-autoscaler")
PASSING = with_demand(PLAN, "karpenter", "karpenter")


def with_basis(plan, **fields):
    return changed(plan, demand=plan.demand.model_copy(update=fields))


@each_output
def test_only_the_lasting_part_is_told_by_the_month(output):
    text = shown(MIXED, output)
    assert "Save $548 a month (9% of the bill)." in text
    assert "saves $0.75 an hour until Cluster Autoscaler undoes it, in about 6 hours" in text
    assert "$5,292" in text
    # The whole saving, the bill less that, and the bound.
    assert not re.search(r"\$1,095|\$4,745|\$4,380", text)
    assert "Nobody scales pool-0 (sign 0); Cluster Autoscaler scales pool-1 (sign 1)." in text


@each_output
def test_a_plan_in_which_nothing_lasts_leads_with_that(output):
    text = shown(PASSING, output)
    lead = text.index("No lasting saving: the plan saves $1.50 an hour until Karpenter undoes it")
    assert lead < text.index("disruption settings") < text.index("Retire 2 of 8")
    assert not re.search(r"\$548|\$5,292|\$1,095|\$4,745|\$4,380", text)


def test_nodes_that_were_about_to_go_save_nothing():
    plan = changed(PASSING, {"passing_hourly_saving": 0, "moot_hourly_saving": 1.5})
    first, second, *_ = summary.lines(plan)
    assert first == "No saving: Karpenter was about to remove nodes anyway."
    assert "$1.50 an hour count for nothing" in second


@each_output
def test_a_plan_for_this_moment_says_so_beside_the_saving(output):
    text = shown(with_basis(changed(MIXED, {"monthly_saving": 1095}), basis="now"), output)
    assert "Save $1,095 a month (19% of the bill)." in text
    assert text.index("for this moment only (--demand now)") < text.index("Retire 2 of 8")
    assert "In pool-1, Cluster Autoscaler will undo it" in text and "Sized for" not in text


@pytest.mark.parametrize(
    ("plan", "news"),
    [
        (MIXED, "Save $548 a month"),
        (PASSING, "No lasting saving"),
        (with_basis(FIXED, basis="now"), "Save $1,095 a month (this moment only)"),
    ],
)
def test_a_subject_claims_only_what_lasts(plan, news):
    stored = MESSAGE.validate_json(message_of(plan).model_dump_json())
    assert render_subject(stored) == f"kube-sunset: {news} on prod"
    assert stored.demand.series == () and stored.groups == plan.groups


@pytest.mark.parametrize("plan", [FIXED, MIXED, PASSING])
def test_the_spreadsheet_adds_up_to_the_lasting_saving(plan):
    rows = list(csv.DictReader(shown(plan, "csv").splitlines()))
    assert sum(float(row["monthly_saving"]) for row in rows) == plan.cost.monthly_saving
    assert {row["scaled_by"] for row in rows} == {group.scaled_by for group in plan.groups}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "(Mon 2026-11-30 12:20 UTC) in 3 days of Prometheus history, plus a 10% margin: 20 "),
        ({}, "20 cpu and 60 GiB requested at the peak, of 24 cpu and 96 GiB after the plan."),
        ({"history_source": "generated"}, "3 days of generated history"),
        ({"history_source": "runs", "history_days": 0.25}, "6 hours of history from the stack's"),
        ({"basis": "snapshot"}, "Fairly sure. For a measured peak, give --prometheus URL"),
        ({"basis": "autoscaled"}, "an autoscaler can add room for every pod"),
    ],
)
def test_one_line_says_what_the_plan_is_sized_for(fields, said):
    assert sum(said in line for line in summary.lines(with_basis(FIXED, **fields))) == 1


@pytest.mark.parametrize("output", ["table", "markdown", "html", "email", "slack"])
def test_the_groups_to_create_are_the_final_groups(output):
    group = FinalGroup(name="fresh", like="pool-0", size=2, instance_types={"c6a": 2}, zones={})
    text = shown(changed(FIXED, final_groups=[group]), output)
    assert re.search(r"fresh.*like pool-0.*2 x c6a", text, re.S)


def test_the_table_shortens_the_schedulers_objections():
    clause = "Pod a/b fits on no other node once the plan is done"
    message = (
        f"{clause}: 1 node has a taint; 6 nodes have too little cpu free; 2 nodes have no match "
        "for its node selector (a.io/b=c). The nearest miss is new-1, with a taint."
    )
    node = PLAN.nodes[2].model_copy(
        update={"reasons": (Reason(code=Code.NO_PLACE, message=message),)}
    )
    plan = changed(nodes=[*PLAN.nodes[:2], node, *PLAN.nodes[3:]])
    short = f"{clause} (7 tried): 6 nodes have too little cpu free; 1 node has a taint.\n"
    assert short in shown(plan, "table")
    assert message in shown(plan, "wide")


@pytest.mark.parametrize(
    ("plan", "minimum", "standing_for_people", "told"),
    [
        (MIXED, 500, None, "people"),
        (MIXED, 600, None, "programs"),
        (PASSING, 0, None, "programs"),
        (FIXED, 2000, None, None),
        (PASSING, 0, True, None),
        (PASSING, 0, False, None),
        (MIXED, 500, True, None),
        (MIXED, 500, False, "people"),
    ],
)
def test_people_hear_only_of_a_lasting_saving(plan, minimum, standing_for_people, told):
    standing = None
    if standing_for_people is not None:
        standing = LedgerEntry.of("a", MIXED, NOW, for_people=standing_for_people)
    assert audience(plan, standing, 400, minimum) == told


def test_the_ledger_counts_no_passing_saving():
    entry = LedgerEntry.of("a", MIXED, NOW)
    gone = [node.model_copy(update={"gone_at": NOW}) for node in entry.nodes]
    figures = entry.model_copy(update={"nodes": tuple(gone)}).table_item().summary
    assert (figures["monthly_saving"], figures["monthly_cost_gone"]) == (547.5, 730)
