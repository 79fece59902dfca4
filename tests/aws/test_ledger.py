"""Which part of a change in the bill counts as a saving, and which savings people hear of."""

import json
import zlib
from base64 import b64decode
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.model.messages import WatchedCluster
from kube_sunset.model.savings import Savings
from kube_sunset.report.outline import Limit, render_table
from kube_sunset.report.savings import savings_outline
from kube_sunset.serverless.audience import Attention, Heard
from kube_sunset.serverless.bookkeeping import take_reading
from kube_sunset.serverless.ledger import AdvisedAddition, AdvisedNode, LedgerEntry
from kube_sunset.serverless.savings import cluster_savings
from tests.support.data import NOW, ROOT
from tests.support.objects import node, situation, taint

CLUSTER = WatchedCluster(account="123456789012", region="us-east-1", name="shop")
# What an m5.xlarge costs a month. An m5.large costs half.
NODE = 140.16
KINDS = {
    "s": {"instance_type": "m5.large", "group": "their-own-name"},
    "t": {"group": "dedicated", "taints": [taint("team")]},
}


def advice(names, added=0, number=0, **fields):
    nodes = [
        AdvisedNode(
            **node(name)["metadata"], instance_id=None, hourly_price=0.192, node_group="general"
        )
        for name in names
    ]
    additions = [AdvisedAddition(node_group="general", instance_type="m5.large")] * added
    return LedgerEntry(
        advice_id=str(number),
        cluster_uid="",
        advised_at=NOW,
        monthly_saving=1,
        nodes=nodes,
        additions=additions,
        **fields,
    )


def lived(fleets, entries, hours=1, since=None, **policy):
    """Each fleet has a letter for each node. `policy` applies to the last."""
    books, days = None, {}
    for at, names in enumerate(fleets.split(), 1):
        nodes = [node(name, **KINDS.get(name, {})) for name in names]
        settings = policy if at == len(fleets.split()) else {}
        given = situation(nodes, now=NOW + timedelta(hours=at * hours), **settings)
        books, first = take_reading(books, given, entries, entries[:1])
        entries = [*first, *entries[len(first) :]]
        days[given.now.date()] = books.day
    return cluster_savings(CLUSTER, entries, list(days.values()), since)


# The fleets, the advice, the hours between readings, and in nodes: saved, came back, demand.
STORIES = {
    "two plans name one node": ("abc ac", [advice("b", number=1), advice("bc")], 1, (1, 0, 0)),
    "a swap": ("abc abcs as", [advice("bc", added=1)], 48, (1.5, 0, 0)),
    "a swap half done": ("abc abcs", [advice("bc", added=1)], 1, (-0.5, 0, 0)),
    "another replacement than advised": ("abc abcs as", [advice("bc")], 1, (1.5, 0.5, 0)),
    "a node comes back": ("abc a ad", [advice("bc")], 48, (1, 1, 0)),
    "more come than went": ("abc ac acdef", [advice("b")], 48, (0, 1, 2)),
    "demand falls": ("abc ab a", [advice("b")], 48, (1, 0, -1)),
    "demand falls and rises": ("abc ac a ad", [advice("b")], 48, (1, 0, 0)),
    "demand grew long before": ("abc abcde acde", [advice("b")], 48, (1, 0, 2)),
    "a dedicated pool grows": ("abc ac act", [advice("b")], 1, (1, 0, 1)),
    "an upgrade replaces an advised node": ("abc abcd acd", [advice("b")], 1, (0, 1, 0)),
    "an upgrade follows the saving": ("abc ac acd cd d de", [advice("b")], 48, (1, 0, 0)),
    "a swap is given up": ("abc abcs abc", [advice("bc", added=1)], 48, (0, 0, 0)),
    "a replacement is replaced": ("abc abcs as ad", [advice("bc", added=1)], 48, (1, 0.5, 0)),
    "a node comes back just before more go": (
        "abc ac ac ac acd ad",
        [advice("bc")],
        12,
        (1, 1, 0),
    ),
    "a node that came back leaves, and is back again": (
        "abc ac acd acd acd ac a ae",
        [advice("bc")],
        12,
        (1, 1, 0),
    ),
    "an autoscaler sizes the group": (
        "abc ac",
        [advice("b", undone_groups=["general"])],
        1,
        (0, 0, -1),
    ),
}


@pytest.mark.parametrize(("fleets", "entries", "hours", "nodes"), STORIES.values(), ids=STORIES)
def test_what_counts_as_saved(fleets, entries, hours, nodes):
    found = lived(fleets, entries, hours)

    figures = (found.monthly_saving, found.bill.came_back, found.bill.demand)
    assert figures == pytest.approx([NODE * each for each in nodes])
    parts = found.bill.model_dump()
    assert parts.pop("after") == pytest.approx(sum(parts.values()))


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.sets(st.sampled_from("bcdest")), min_size=2, max_size=5),
    st.sets(st.sampled_from("bcd")),
    st.sampled_from([1, 48]),
)
def test_any_life_adds_up_and_naming_nodes_again_saves_no_more(fleets, named, hours):
    story = " ".join("a" + "".join(sorted(each)) for each in fleets)
    once = [advice(sorted(named), added=1, number=1)]

    found, again = (lived(story, e, hours) for e in (once, [*once, advice(sorted(named))]))

    parts = found.bill.model_dump()
    assert parts.pop("after") == pytest.approx(sum(parts.values()), abs=0.05)
    net = -(found.bill.retired + found.bill.replacements + found.bill.came_back)
    assert found.monthly_saving == again.monthly_saving == pytest.approx(net, abs=0.05)


def test_a_new_price_is_no_saving():
    found = lived("abc ac ac", [advice("b")], prices={"discounts": {"m5": 50}})

    assert (found.monthly_saving, found.bill.prices, found.bill.after) == (NODE, -NODE, NODE)


@pytest.mark.parametrize(("covered", "nodes"), [(1, 2), (2.5, 0.5), (3, 0)])
def test_a_node_that_was_paid_for_anyway_is_no_saving(covered, nodes):
    plan = {"kind": "compute", "hourly": covered * 0.096, "discount": 50}

    found = lived("abc a a", [advice("bc")], commitments=[plan])

    assert found.monthly_saving == pytest.approx(nodes * NODE)
    parts = found.bill.model_dump()
    assert parts.pop("after") == pytest.approx(sum(parts.values()))


def test_a_period_leaves_out_what_was_done_before_it():
    found = lived("abc ac a", [advice("bc")], 24, since=NOW + timedelta(days=3))

    assert (found.bill.before, found.monthly_saving) == (2 * NODE, NODE)
    assert found.saved == pytest.approx(24 * 0.192, abs=0.01)


@pytest.mark.parametrize(
    ("fleets", "said"),
    [("abc ac ac", "$140 a month, as"), ("abc ac acd", "$0 a month, $140 less than")],
)
def test_a_period_does_not_pass_its_change_off_as_the_whole_saving(fleets, said):
    found = lived(fleets, [advice("b")], 24, since=NOW + timedelta(days=3))

    text = render_table(savings_outline(Savings(**found.model_dump(), clusters=[found]), Limit()))

    assert f"saves {said} at the start of this period, in which $4.61" in " ".join(text.split())


def test_the_first_releases_records_count_each_node_once_and_net_of_the_plans_replacements():
    stored = json.loads((ROOT / "tests/releases/f29bebf/table.json").read_text())[0]
    record = json.loads(zlib.decompress(b64decode(stored["document"]["B"])))
    for each in record["nodes"]:
        each["gone_at"] = record["advised_at"]
    entries = [LedgerEntry(**record | {"advice_id": name}) for name in "12"]

    found = cluster_savings(CLUSTER, entries, [])

    assert (found.nodes_retired, [plan.nodes_gone for plan in found.plans]) == (2, [0, 2])
    assert (found.monthly_saving, found.estimated_monthly_saving) == (0, 168.63)
    whole = Savings(**found.model_dump(), clusters=[found, found])
    assert "about $169 a month more" in render_table(savings_outline(whole, Limit()))


@pytest.mark.parametrize(
    ("runs", "told"),
    [
        ([(0, 99), (1, 100), (2, 190)], [1]),
        ([(0, 500), (1, 0), (2, 500), (3, 900), (4, 1000)], [0, 4]),
        ([(0, 500), (6, 550), (8, 600), (9, 700)], [0, 9]),
        ([(0, 500), (1, 900), (8, 900)], [0]),
        ([(0, 500), (8, 0), (16, 0), (17, 500)], [0, 17]),
    ],
)
def test_which_savings_are_news(runs, told):
    heard, days = Heard(), []
    for day, saving in runs:
        attention = Attention(heard, {"sunset": saving}, 100, NOW + timedelta(days=day))
        if attention.is_news("sunset"):
            attention.note_told()
            days.append(day)
        heard = attention.heard

    assert days == told
