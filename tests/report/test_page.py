"""The page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from kube_sunset.explain.costs import divide_bill
from kube_sunset.model.plan import Cost
from kube_sunset.report.html import render_costs_html, render_html
from kube_sunset.report.text import printable
from tests.report.browsing import PHONE, column, cut_off, focus_is_visible, printed, squeezed
from tests.report.sample_plans import (
    HOSTILE,
    sample,
    with_demand,
    with_nothing_to_do,
    with_shared_cause,
    without_prices,
)
from tests.support.objects import node, situation, workload

LONG_NAME = "ip-10-100-200-250.ap-southeast-2.compute.internal" + "x" * 40


@pytest.fixture
def show(open_html):
    return lambda plan, **options: open_html(render_html(plan), **options)


def box(page, side, name):
    return page.locator(f'.side.{side} .box[title^="{name},"]')


def divided(text=""):
    teams = [
        workload(f"w{n}", "a", labels={"team": f"{text}t{n}"}, cpu=f"{n + 1}0m") for n in range(22)
    ]
    return divide_bill(
        situation([node("a"), *(each for team in teams for each in team)]), "label:team"
    )


def test_opens_with_the_three_bills_and_reads_without_a_script(show):
    page = show(sample(), java_script_enabled=False)
    assert page.locator("h1").inner_text() == "Save $1,095 a month (19% of the bill)."
    assert page.locator("#bill strong").all_inner_texts() == ["$5,840", "$4,745", "$4,380"]
    levers = column(page, "levers", 1).all_inner_texts()
    assert levers == ["Retire", "Swap", "Requests", "Groups", "Blockers"]
    assert "Why held-1 stays." in page.locator("#nodes").inner_text()


def test_steps_move_pods_from_box_to_box(show):
    page = show(sample())
    expect(page.locator(".side.now .box")).to_have_count(8)
    expect(box(page, "now", "gone-1").locator("span").first.locator(".leaves")).to_have_count(3)
    expect(box(page, "now", "held-0").locator(".holds")).to_have_count(2)
    expect(box(page, "after", "new-1").locator("span").first.locator(".arrived")).to_have_count(3)
    expect(box(page, "after", "new-1")).to_have_attribute("title", re.compile("75% of CPU and 50%"))
    expect(page.locator(".side.after .retired")).to_have_count(2)

    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#caption")).to_contain_text("Step 1 of 2: 8 nodes, $5,292 a month.")
    expect(box(page, "after", "new-1")).to_be_hidden()
    expect(box(page, "after", "gone-1").locator(".leaves")).to_have_count(6)
    expect(box(page, "after", "gone-0").locator("i")).to_have_count(0)


def test_a_team_lead_lists_the_evictions_of_one_namespace(show):
    page = show(sample(quartets=14))
    section, pods = page.locator("#evictions"), column(page, "evictions", 2)
    expect(pods).to_have_count(20)
    section.get_by_label("Namespace").select_option("shop")
    section.get_by_role("button", name="Show more").click()
    expect(pods).to_have_text([f"gone-{n}-{pod}" for n in range(0, 14, 2) for pod in range(3)])
    expect(section.get_by_role("status")).to_have_text("21 of 42 rows match Namespace: shop.")
    section.get_by_label("Note").select_option("protected")
    expect(section.locator("tbody tr:visible td")).to_have_text(
        ["shop", "gone-0-2", "ReplicaSet web", "1", "gone-0", "new-0", "protected"]
    )
    section.get_by_label("Note").select_option("short outage")
    section.get_by_label("Search").fill("shop/gone-1")
    expect(pods).to_have_text(["gone-10-0", "gone-12-0"])
    text = printed(page)
    assert squeezed('2 of 42 rows match Namespace: shop, Note: short outage, "shop/gone-1"') in text
    assert "gone-12-0" in text
    assert "gone-12-1" not in text


def test_tab_reaches_every_control_and_the_focus_shows(show):
    page = show(sample(quartets=1), **PHONE)
    controls = "a, summary, input, select, button:not(.box), .box[tabindex='0']"
    for control in page.locator(controls).filter(visible=True).element_handles():
        page.keyboard.press("Tab")
        assert control.evaluate("each => each === document.activeElement"), control
        assert focus_is_visible(page), control


def test_the_arrow_keys_reach_every_node_and_keep_the_place(show):
    page = show(sample(), **PHONE)
    focused = page.locator(":focus")
    page.get_by_role("button", name="Next").press("Tab")
    for each in page.locator(".side .box").element_handles():
        assert each.evaluate("box => box === document.activeElement")
        page.keyboard.press("ArrowRight")
    for key in ("ArrowUp", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
        assert focus_is_visible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="new-0")).to_contain_text("came from gone-0 in step 1")
    for key in ("Escape", "Tab", "Shift+Tab"):
        page.keyboard.press(key)
    expect(focused).to_have_attribute("title", re.compile("^new-0,"))

    # At the start that node does not exist, and the map must still be a stop.
    page.get_by_role("slider").press("Home")
    expect(page.locator("#caption")).to_contain_text("Step 0 of 2")
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="gone-0")).to_contain_text(
        "shop/gone-0-2 1000m, 2731Mi; moves in step 1, likely to new-0"
    )


def test_the_focus_moves_to_the_first_row_that_show_more_adds(show):
    page = show(sample(quartets=6))
    page.locator("#nodes").get_by_role("button", name="Show more").press("Enter")
    expect(page.locator("#nodes tbody tr").nth(20)).to_be_focused()
    assert focus_is_visible(page)


def test_blockers_and_nodes_sort_and_search(show):
    page = show(with_shared_cause(sample(quartets=5)))
    savings = page.locator("#blockers").get_by_role("button", name="Saves")
    savings.click()
    ranked = ["$730 a month", "About $300 a month (estimate)", "$90 a month"]
    expect(column(page, "blockers", 1)).to_have_text(ranked)
    expect(column(page, "blockers", 2).nth(1)).to_contain_text("3 objects in 1 namespace share")
    savings.press("Enter")
    expect(column(page, "blockers", 1)).to_have_text(ranked[::-1])
    expect(savings).to_be_focused()
    page.get_by_label("Search the blockers").fill("budget-4")
    expect(column(page, "blockers", 1)).to_have_text([ranked[1]])
    expect(page.locator("#blockers li:visible")).to_have_text([re.compile("It holds held-4")])

    page.get_by_label("Search the nodes").fill("POOL-1 -1 zone-1 stays")
    page.locator("#nodes").get_by_role("button", name="Node").click()
    expect(column(page, "nodes", 1)).to_have_text(["held-1", "kept-1", "late-1"])
    page.get_by_label("Search the nodes").fill("no such node")
    expect(page.locator("#nodes")).to_contain_text("0 of 20 rows match")


@pytest.mark.parametrize("width", [320, 980])
def test_nothing_is_cut_off_on_a_phone_or_a_tablet(show, width):
    plan = with_demand(with_shared_cause(sample(quartets=5, text=LONG_NAME)))
    page = show(
        plan.model_copy(update={"costs": divided(LONG_NAME)}),
        viewport={"width": width, "height": 640},
    )
    page.locator("#nodes td button").first.click()
    assert cut_off(page) == []


def test_dark_mode_is_dark_and_print_is_light(show):
    page = show(sample(), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 28)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator("#step")).to_be_hidden()


@pytest.mark.parametrize("script", [True, False])
def test_print_has_every_row_and_reason_that_is_paged_or_folded(show, script):
    plan = with_shared_cause(sample(quartets=26, pods_per_node=1))
    first, reason = plan.nodes[1], plan.nodes[1].reasons[0]
    reasons = [reason.model_copy(update={"message": f"Reason {n}."}) for n in range(5)]
    nodes = [first.model_copy(update={"reasons": reasons}) if n is first else n for n in plan.nodes]
    warnings = [f"Warning {n}." for n in range(6)]
    plan = plan.model_copy(update={"nodes": nodes, "warnings": warnings})
    page = show(plan, java_script_enabled=script)
    text = printed(page)
    wanted = [
        *warnings,
        *(reason.message for each in nodes for reason in each.reasons),
        *(f"{each.namespace} {each.name}" for step in plan.steps for each in step.evict),
        *(f"--assume-fixed {each.id}" for each in plan.blockers),
    ]
    assert [each for each in wanted if squeezed(each) not in text] == []
    assert text.count(squeezed(plan.steps[0].notes[0])) == 26
    assert page.locator("details[open]").count() == 1


def test_the_divided_bill_sorts_prints_whole_and_keeps_text_as_text(open_html):
    costs = divided(HOSTILE)
    page = open_html(render_costs_html(costs), **PHONE)
    expect(page.locator("h1")).to_contain_text("The bill is $140 a month")
    page.get_by_role("button", name="Cpu requested").click()
    expect(column(page, "costs", 1).first).to_have_text(f"{printable(HOSTILE)}t21")
    assert (page.locator("img").count(), cut_off(page)) == (0, [])
    assert printed(page).count("window.ran") == 22


def test_the_history_is_drawn_against_capacity_with_its_peak_and_gaps(show):
    plan = sample()
    page = show(with_demand(plan), viewport={"width": 360, "height": 700})
    chart = page.get_by_role("img", name="Requested cpu")
    assert chart.get_attribute("aria-label").endswith(
        "Peak: 20 cpu, Mon 2026-11-30 12:20 UTC. Capacity before: 32 cpu. Capacity after: 24 cpu. "
        "The history has 1 gap with no data."
    )
    filled = "(area, hours) => hours.map(h => area.isPointInFill(new DOMPoint(h / .72, 99)))"
    hours = [47.5, 48.5, 55.5, 56.5]
    assert chart.locator(".requested").evaluate(filled, hours) == [True, False, False, True]
    before, after, peak = (
        100 - chart.locator(name).evaluate("mark => mark.getBBox().y")
        for name in (".capacity-before", ".capacity-after", ".peak")
    )
    assert (after / before, peak / before) == pytest.approx((24 / 32, 20 / 32), abs=0.001)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_hostile_text_stays_text(show):
    page = show(sample(text=HOSTILE))
    page.locator("#nodes td button").first.click()
    expect(page.locator("#detail-name")).to_have_text(f"{printable(HOSTILE)}held-0")
    expect(page.locator("#detail-body")).to_contain_text(f"{printable(HOSTILE)}Why held-0 stays.")
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.ran") is None
    assert "\u202e" not in page.locator("body").text_content()


def test_an_empty_unpriced_hypothetical_plan(show):
    plan = sample()
    changes = {"steps": (), "cost": Cost(hourly_before=0, hourly_after=0), "hypothetical": True}
    page = show(plan.model_copy(update=changes))
    expect(page.get_by_role("note")).to_contain_text("HYPOTHETICAL")
    expect(page.locator("#stepper")).to_be_hidden()
    expect(page.locator(".side.now .box")).to_have_count(8)


def test_with_no_prices_it_says_so_first_and_shows_no_money(show):
    page = show(without_prices(sample()).model_copy(update={"conditional_savings": ()}))
    expect(page.locator("h1")).to_have_text("The saving is unknown: no node has a known price.")
    assert not re.search(r"\$|unknown|not known|a month", page.locator("main").inner_text())
    expect(page.locator("#bill, #curve, #levers .number")).to_have_count(0)
    expect(column(page, "evictions", 1)).to_have_count(6)


def test_with_nothing_to_do_it_says_so_first_and_shows_no_after(show):
    page = show(with_nothing_to_do(with_demand(sample())))
    expect(page.locator("h1")).to_have_text("No saving: no node can be retired now.")
    expect(page.locator("#bill strong")).to_have_text(["$4,380"])
    expect(page.locator(".bar, .after, .capacity-after, #steps, #evictions")).to_have_count(0)
    assert not re.search(r"(?i)\bafter\b", page.locator("body").inner_text())


def test_unknown_prices_are_never_shown_as_zero(show):
    plan = sample()
    page = show(without_prices(plan, "gone-0", "held-0"))
    expect(page.locator("h1")).to_contain_text("on the 6 of 8 nodes with a known price")
    expect(page.locator("#bill dt").first).to_have_text("Bill now, priced nodes only")
    expect(column(page, "steps", 2)).to_have_text(["-$182 + unknown", "$548"])
    assert not re.search(r"\$0(?!\.)", page.locator("body").inner_text())


def test_five_thousand_nodes(show):
    page = show(sample(quartets=1250, pods_per_node=2))
    assert page.evaluate("document.querySelectorAll('.side.now .box').length") == 5000
    assert page.evaluate("document.documentElement.scrollHeight") < 9000
    drawn = page.evaluate("getComputedStyle(document.querySelector('.side .box')).backgroundImage")
    assert "rgb(200, 50, 74) 38%, rgb(127, 163, 220) 0px, rgb(127, 163, 220) 75%" in drawn
    page.fill("#nodes input", "kept-1249")
    assert column(page, "nodes", 1).inner_text() == "kept-1249"
    page.fill("#step", "100")
    assert page.evaluate("document.querySelectorAll('.side .retired').length") == 100
