"""The top of every output says the same, and no figure in any of them is false."""

import html
import json
import re

import pytest

from kube_sunset.apply.narration import Narrator
from kube_sunset.model.messages import MESSAGE, StoredObject, WatchedCluster
from kube_sunset.model.plan import GroupSummary, PendingPod, Plan, SpareRoom
from kube_sunset.model.reasons import ObjectRef
from kube_sunset.report import summary
from kube_sunset.report.formats import Terminal, render_plan
from kube_sunset.report.messages import compose
from kube_sunset.report.messages.email import render_email, render_subject
from kube_sunset.report.messages.slack import render_slack
from tests.report.sample_plans import sample, without_prices
from tests.support.data import NOW

PLAN = sample()
STORED = StoredObject(bucket="b", key="k")
each_output = pytest.mark.parametrize(
    "output", ["table", "wide", "markdown", "html", "runbook", "email", "slack", "apply"]
)


def message_of(plan):
    cluster = WatchedCluster(account="1", region="us-east-1", name="prod")
    pointers = compose.Pointers(STORED, "https://example.com", "", "")
    return compose.sunset_message(compose.Origin(cluster, "a", NOW, STORED), plan, pointers, None)


def shown(plan, output):
    if output == "email":
        return render_email(message_of(plan))
    if output == "slack":
        return json.dumps(render_slack(message_of(plan)))
    if output == "apply":
        lines = []
        narrator = Narrator(plan, lines.append)
        narrator.opening()
        narrator.step(0, plan.steps[0], terminating=False)
        return "\n".join(lines)
    text = render_plan(plan, output, Terminal())
    if output == "html":
        return html.unescape(
            re.sub(r"<(head|script).*?</\1>|<[^>]+>", "", text.replace("<header>", ""), flags=re.S)
        )
    return text.replace("\\", "")


def changed(plan=PLAN, cost=None, **fields):
    return Plan(**dict(plan) | {"cost": plan.cost.model_copy(update=cost)} | fields)


@each_output
def test_no_output_uses_the_planners_own_words(output):
    text = shown(PLAN, output)
    assert "Save $1,095 a month (19% of the bill)." in text
    assert not re.search(r"(?i)proven|simulated|lower bound|Prices:", text)


@each_output
@pytest.mark.parametrize("count_is_stored", [True, False])
def test_a_bill_that_is_a_part_says_so(output, count_is_stored):
    plan = without_prices(PLAN, "gone-0", "held-0")
    text = shown(plan if count_is_stored else changed(plan, {"unpriced_nodes": 0}), output)
    assert "Save $365 a month on the 6 of 8 nodes with a known price" in text
    assert "leaves out 2 of 8 nodes, with no known price. The plan retires 1 of those" in text
    assert re.search("priced nodes", text)
    assert not re.search(r"\$0(?![.\d])", text)


@each_output
def test_with_no_prices_nothing_is_free(output):
    text = shown(without_prices(PLAN), output)
    assert "The saving is unknown: no node has a known price." in text
    assert not re.search(r"\$0(?![.\d])", text)


def test_retiring_only_unpriced_nodes_saves_an_unknown_amount():
    plan = without_prices(PLAN, "gone-0", "gone-1")
    assert summary.headline(plan).startswith("The saving is unknown")


@each_output
def test_spot_nodes_at_on_demand_prices_make_the_saving_an_upper_figure(output):
    text = shown(changed(cost={"spot_nodes_at_on_demand_price": 3}), output)
    assert "Save up to $1,095 a month" in text
    assert text.count("3 spot nodes") == 1
    assert "can go below" not in text


@pytest.mark.parametrize(
    ("plan", "news"),
    [
        (changed(cost={"spot_nodes_at_on_demand_price": 3}), "Save up to $1,095 a month"),
        (without_prices(PLAN, "kept-0"), "Save $1,095 a month (1 node not priced)"),
        (without_prices(PLAN), "Retire 2 nodes"),
    ],
)
def test_a_subject_claims_no_more_than_the_headline(plan, news):
    assert render_subject(message_of(plan)) == f"kube-sunset: {news} on prod"


@each_output
def test_pending_pods_and_outages_are_in_the_summary_and_said_once(output):
    pending = [
        PendingPod(pod="a/small", has_room=True, reason="It has only just been made."),
        *(PendingPod(pod=f"a/big-{n}", has_room=False, reason="Too little cpu.") for n in (0, 1)),
    ]
    restated = ["Pending pods, for programs.", "Evicting them is a short outage, for programs."]
    text = shown(changed(pending=pending, warnings=restated, no_outage_monthly_cost=70), output)
    assert (
        "Pending now: 3 pods. The plan leaves room for 1 pod. No node has room for 2 pods" in text
    )
    assert text.index("a/big-0 and 1 more: Too little cpu.") < text.index("a/small: It has only")
    assert text.count("--no-outages avoids that, and gives up $70 a month.") == 1
    assert "for programs" not in text


@pytest.mark.parametrize(
    ("cost", "said"),
    [(70, "gave up $70 a month."), (0, "gave up nothing."), (None, "last Ready pod.")],
)
def test_a_plan_with_no_outage_says_what_that_cost(cost, said):
    steps = [step.model_copy(update={"evict": step.evict[1:]}) for step in PLAN.steps]
    line = summary.details(changed(steps=steps, no_outage_monthly_cost=cost))[0]
    assert line.startswith("No outages") and line.endswith(said)


@pytest.mark.parametrize(
    ("cost", "estimated", "said"),
    [
        (280, False, "costs $280 a month"),
        (280, True, "costs about $280 a month"),
        (None, True, "is not priced"),
    ],
)
def test_spare_room_has_its_cost_and_its_workloads(cost, estimated, said):
    web = ObjectRef(kind="Deployment", name="web", namespace="shop")
    room = SpareRoom(
        purpose="to survive a lost zone",
        monthly_cost=cost,
        estimated=estimated,
        workloads=[web],
        more_workloads=4,
    )
    line = f"Spare room to survive a lost zone {said}. It is kept for {web} and 4 more."
    assert line in summary.lines(changed(spare_room=room))


@pytest.mark.parametrize("output", ["table", "markdown", "html", "email", "slack"])
def test_an_assumption_about_several_groups_is_said_once(output):
    names = ("web", "web-arm", "memory")
    notes = [f"New nodes for {name} get the same memory and disk." for name in names]
    groups = [GroupSummary(name=name, owner="unknown", size=1) for name in names]
    text = shown(changed(warnings=notes, assumptions=notes, groups=groups), output)
    assert text.count("same memory and disk") == 1
    assert f"{notes[0]} The same goes for web-arm, memory." in text


def test_sentences_that_differ_in_more_than_the_group_stay_apart():
    groups = [GroupSummary(name=name, owner="unknown", size=1) for name in "xy"]
    sentences = ["Group x has 2 nodes.", "Group y has 3 nodes.", "Pod z has 3 nodes."]
    assert summary.folded(sentences, changed(groups=groups)) == sentences


def test_a_plan_of_the_first_release_keeps_its_warning_about_pending_pods():
    warning = "Room goes first to the Pending pods: a/b."
    assert summary.warnings(changed(warnings=[warning])) == [warning]


def test_a_message_of_the_first_release_still_reads():
    stored = message_of(PLAN).model_dump(exclude={"overview", "assumptions", "other_warnings"})
    text = render_email(MESSAGE.validate_python(stored))
    assert text.startswith("Save $1,095 a month")
    assert "$5,840 now, $4,745 after" in text and "No minimum is known." in text


@each_output
def test_protected_pods_are_named(output):
    assert "Protected: 1 critical pod (shop/gone-0-2). Such a pod goes last" in shown(PLAN, output)
