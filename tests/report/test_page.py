"""The page, in a real browser."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from kube_sunset.model.plan import Cost
from kube_sunset.report.html import render_html
from kube_sunset.report.text import printable
from tests.report.sample_plans import HOSTILE, sample, with_demand, without_prices
from tests.support.tools import chromium

# Playwright's defaults are too short for a busy machine.
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture(scope="module")
def tab(browser):
    """One for each set of options, since a new one starts a process."""
    tabs = {}

    def with_options(**options):
        if (key := repr(options)) not in tabs:
            tabs[key] = browser.new_page(offline=True, **options)
            tabs[key].set_default_timeout(PATIENCE_MS)
        return tabs[key]

    return with_options


@pytest.fixture
def show(tab, tmp_path):
    """Opens a plan, and fails the test if the page logs an error or asks for anything else."""
    file, problems = tmp_path / "plan.html", []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.url == file.as_uri() or problems.append(request),
    }

    def open_page(plan, **options):
        file.write_bytes(render_html(plan).encode())
        page = tab(**options)
        for event, listener in listeners.items():
            page.on(event, listener)
            afterwards.callback(page.remove_listener, event, listener)
        afterwards.callback(page.emulate_media, media="null")
        page.goto(file.as_uri())
        return page

    with ExitStack() as afterwards:
        yield open_page
    assert problems == []


def box(page, side, name):
    return page.locator(f'.side.{side} .box[title^="{name},"]')


def column(page, table, number):
    return page.locator(f"#{table} tbody tr td:nth-child({number})")


def test_opens_with_the_three_bills_and_reads_without_a_script(show):
    page = show(sample(), java_script_enabled=False)
    assert page.locator("h1").inner_text() == "Save $1,095 a month (19% of the bill)."
    assert page.locator("#bill strong").all_inner_texts() == ["$5,840", "$4,745", "$4,380"]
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


def test_works_by_keyboard(show):
    page = show(sample())
    for _ in ("the warnings", "the assumptions", "Previous", "the slider"):
        page.keyboard.press("Tab")
    page.keyboard.press("Home")
    expect(page.locator("#caption")).to_contain_text("Step 0 of 2")
    for key in ("End", "Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="gone-0")).to_contain_text(
        "shop/gone-0-2 1000m, 2731Mi; moves in step 1, likely to new-0"
    )
    for key in ("Escape", "ArrowDown", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="new-0")).to_contain_text("came from gone-0 in step 1")


def test_blockers_and_nodes_sort_and_search(show):
    page = show(sample(quartets=3))
    savings = page.locator("#blockers").get_by_role("button", name="Saves a month")
    savings.click()
    expect(column(page, "blockers", 1)).to_have_text(["$730", "$90", "Saving not worked out"])
    savings.press("Enter")
    expect(column(page, "blockers", 1)).to_have_text(["Saving not worked out", "$90", "$730"])
    page.get_by_label("Search the blockers").fill("budget-1")
    expect(column(page, "blockers", 1)).to_have_text(["$90"])

    page.get_by_label("Search the nodes").fill("POOL-1 stays")
    page.locator("#nodes").get_by_role("button", name="Node").click()
    expect(column(page, "nodes", 1)).to_have_text(["held-1", "kept-1", "late-1"])
    page.get_by_label("Search the nodes").fill("no such node")
    expect(page.locator("#nodes")).to_contain_text("Nothing matches.")


@pytest.mark.parametrize("text", ["", "ip-10-100-200-250.ap-southeast-2.compute.internal"])
def test_fits_a_phone(show, text):
    page = show(sample(text=text), viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_dark_mode_is_dark_and_print_is_light_and_whole(show):
    page = show(sample(quartets=10), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 28)")
    expect(column(page, "nodes", 1)).to_have_count(20)
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator("#step")).to_be_hidden()
    count_rows = "window.printed = document.querySelectorAll('#nodes tbody tr').length"
    page.evaluate(f"addEventListener('beforeprint', () => {{ {count_rows} }})")
    page.pdf()
    assert page.evaluate("window.printed") == 40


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
    assert page.evaluate("document.documentElement.scrollHeight") < 8000
    drawn = page.evaluate("getComputedStyle(document.querySelector('.side .box')).backgroundImage")
    assert "rgb(200, 50, 74) 38%, rgb(127, 163, 220) 0px, rgb(127, 163, 220) 75%" in drawn
    page.fill("#nodes input", "kept-1249")
    assert page.inner_text("#nodes tbody button") == "kept-1249"
    page.fill("#step", "100")
    assert page.evaluate("document.querySelectorAll('.side .retired').length") == 100
