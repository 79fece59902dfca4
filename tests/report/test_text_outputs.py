import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kube_sunset.model.plan import Cost, Plan, Search
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.report.csv import render_csv
from kube_sunset.report.formats import render_json
from kube_sunset.report.outline import Entry, Limit, Line, render_markdown, render_table
from kube_sunset.report.plan_outline import node_entry, plan_outline
from kube_sunset.report.text import dollars, printable
from tests.report.sample_plans import HOSTILE, sample

PLAN = sample()
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def table(plan, wide=False, **options):
    return render_table(plan_outline(plan, Limit(wide)), **options)


def test_table_opens_with_the_bill_and_the_levers_then_the_steps_then_the_nodes_that_stay():
    text = table(PLAN)
    assert text.splitlines()[:2] == [
        "Save $1,095 a month (19% of the bill).",
        "Monthly bill: $5,840 now, $4,745 after. No plan with these settings can go below $4,380.",
    ]
    levers = [line.split()[0] for line in text.splitlines()[5:10]]
    assert levers == ["retire", "swap", "requests", "groups", "blockers"]
    assert "The plan\nRetire 2 of 8 nodes, add 2 and evict 6 pods, in 2 steps.\n" in text
    assert text.index("\nSteps, ") < text.index("Why 6 nodes stay") < text.index("held-0: blocked")


@pytest.mark.parametrize(
    "pattern",
    [
        r"Assumptions\n- Costs use list prices for us-east-1 of 2026-07-20\.",
        r"1 extra node and costs up to \$0\.25 an hour more",
        r"Risk: 2 short outages, .* \(shop/gone-0-0, shop-eu/gone-1-0\)",
        r"1 +\$548 +\$5,292 +3 +in any order +add 1 x c6a\.xlarge; retire gone-0",
        r"Pods fit in any order: every .*\nPods fit in plan order: .* not a guarantee",
        r"Steps 1, 2: The order departs",
        r"late-1: waiting until 2026-12-02T00:00:00",
        r"NotEnoughPdb: Why held-1 stays\.",
        r"\$730 a month: holds held-0",
        r"--assume-fixed budget-0",
        r"""kubectl patch pdb budget-0 -p '\{"spec": \{"maxUnavailable": 1\}\}'""",
        r"Risk: One replica may be down",
        r"6 +\$1,095",
        r"not in the headline\narm64: \$99 a month",
    ],
)
def test_table_shows(pattern):
    assert re.search(pattern, table(PLAN))


def test_a_list_of_reasons_that_is_cut_still_shows_each_code():
    codes = [Code.LOCAL_STORAGE] * 20 + [Code.BUDGET]
    reasons = tuple(Reason(code=code, message=f"Pod {n}.") for n, code in enumerate(codes))
    held = PLAN.nodes[1].model_copy(update={"reasons": reasons})
    details = node_entry(held, Limit()).details
    assert details[:2] == ["LocalStorageRequested: Pod 0.", "NotEnoughPdb: Pod 20."]
    assert details[-1].startswith("... and 11 more reasons")


def test_only_wide_lists_each_eviction():
    line = "evict shop/gone-0-0, likely to new-0 (short outage)"
    assert line in table(PLAN, wide=True)
    assert line not in table(PLAN)


def test_a_large_plan_stays_short_and_says_what_is_left_out():
    lines = table(sample(quartets=150)).splitlines()
    assert len(lines) < 130
    for left_out in ("442 more nodes", "147 more blockers"):
        assert f"... and {left_out}; -o wide lists all." in lines
    assert any(re.match(r"145-150 +\$3,285 +\$355,875 +18 +in plan order +add 6", x) for x in lines)
    assert any(re.match(r" *150 +\$109,500 +NotEnoughPdb", line) for line in lines)


def test_hypothetical_and_unfinished_plans_say_so_at_the_top():
    changes = {"hypothetical": True, "assumed_fixed": ("x",), "search": Search(cut_short=True)}
    lines = table(PLAN.model_copy(update=changes)).splitlines()
    assert lines[1].startswith("HYPOTHETICAL: this plan assumes a fix for x.")
    assert "cut short" in lines[2]


def test_an_unknown_saving_is_not_shown_as_zero():
    unpriced = PLAN.model_copy(update={"cost": Cost(hourly_before=0, hourly_after=0)})
    assert table(unpriced).startswith("The saving is unknown")


def test_an_empty_plan_says_so():
    assert "no node can be retired" in table(Plan(cost=Cost(hourly_before=1, hourly_after=1)))


def test_a_narrow_terminal_wraps_all_but_commands_and_loses_nothing():
    narrow = table(PLAN, width=70)
    assert {line.split()[0] for line in narrow.splitlines() if len(line) > 70} == {"Run:"}
    words = "".join(narrow.replace("Next:", "").split()) + "NEXT"
    assert sorted(words) == sorted("".join(table(PLAN).split()))


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("colour", [False, True])
def test_hostile_text_stays_text_in_a_terminal(wide, colour):
    text = table(sample(text=HOSTILE), wide, colour=colour)
    plain = re.sub(r"\x1b\[[\d;]+m", "", text)
    assert (plain != text) == colour
    assert all(line.isprintable() for line in plain.split("\n"))
    assert f"{printable(HOSTILE)}held-0: blocked" in plain
    assert r"[bold red]x[/]" in plain


def test_hostile_text_adds_no_markup_to_markdown():
    def tags(plan):
        page = MARKDOWN.render(render_markdown(plan_outline(plan, Limit())))
        return re.findall(r"<\w+", page)

    assert "<table" in tags(PLAN)
    assert tags(sample(text=HOSTILE)) == tags(PLAN)


@given(st.text(alphabet=" \n\\`*_[]()<>|~&#$@!:/.-+=1aw;", min_size=1).filter(str.strip))
def test_markdown_reads_back_as_the_same_text(text):
    for block in (Line(text), Entry(text)):
        [inline] = [t for t in MARKDOWN.parse(render_markdown([block])) if t.type == "inline"]
        assert [(t.type, t.content) for t in inline.children] == [("text", printable(text).strip())]


def test_csv_has_every_node_and_its_savings_add_up():
    rows = {row["node"]: row for row in csv.DictReader(io.StringIO(render_csv(PLAN)))}
    assert len(rows) == 10
    assert sum(float(row["monthly_saving"]) for row in rows.values()) == PLAN.cost.monthly_saving
    assert [rows["gone-1"][key] for key in ("verdict", "step", "evictions")] == ["retire", "2", "3"]
    assert rows["new-0"]["monthly_saving"] == "-182.5"
    assert rows["held-0"]["reason_codes"] == "NotEnoughPdb"


@pytest.mark.parametrize("text", [HOSTILE, "+1", "-1", "@SUM(1)", " =1"])
def test_csv_text_is_no_formula(text):
    written = render_csv(sample(text=text))
    rows = list(csv.DictReader(io.StringIO(written)))
    assert len(rows) == len(written.splitlines()) - 1 == 10
    for column in ("node", "node_group", "zone", "instance_type", "reasons"):
        assert rows[1][column].startswith("'" + printable(text))


def test_json_reads_back():
    plan = sample(text=HOSTILE)
    assert Plan.model_validate_json(render_json(plan)) == plan


@pytest.mark.parametrize(
    ("amount", "text"),
    [(None, "unknown"), (-1e-9, "$0"), (0.4, "$0.40"), (9.999, "$10"), (-1234.6, "-$1,235")],
)
def test_dollars(amount, text):
    assert dollars(amount) == text
