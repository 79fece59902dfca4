"""The page of `groups`, in a real browser."""

from playwright.sync_api import expect

from kube_sunset.report.groups.page import render_groups_html
from kube_sunset.report.text import printable
from tests.report.browsing import PHONE, column, cut_off, printed, squeezed
from tests.report.sample_groups import advice_of, pool, resized, swapped
from tests.report.sample_plans import HOSTILE

# The box of a curve, and whether it is drawn at a point, in percent of the plot.
_BOX = "(path) => { const b = path.getBBox(); return [b.x, b.y, b.width].map(Math.round); }"
_COVERS = "(path, x) => path.isPointInFill(new DOMPoint(x, 99))"


def test_the_chart_draws_each_curve_to_its_scale_and_leaves_gaps_empty(open_html):
    advice = advice_of(swapped())
    unknown = {"real_nodes": None, "real_cpus": None}
    series = [each.model_copy(update=unknown) for each in advice.series[:42]]
    series += [*advice.series[42:84], *advice.series[126:]]
    page = open_html(render_groups_html(advice.model_copy(update={"series": series})))
    nodes = page.locator("#over-time figure").first
    expect(nodes.locator(".levels span")).to_have_text(["30", "15", "0"])
    expect(nodes.locator(".key li")).to_contain_text(["really ran", "peak 22", "peak 19"])
    boxes = {name: nodes.locator(f"svg .{name}").evaluate(_BOX) for name in ("real", "advised")}
    assert boxes == {"real": [25, 27, 75], "advised": [0, 37, 100]}
    covered = [nodes.locator("svg .real").evaluate(_COVERS, x) for x in (10, 40, 60, 90)]
    assert covered == [False, True, False, True]
    expect(column(page, "backtest", 2)).to_have_text(["$4,900", "$5,000 ± $40", "$4,000"])


def test_one_moment_has_no_chart(open_html):
    advice = advice_of(resized(6), basis="moment", series=[], real=None, now=None, after=None)
    page = open_html(render_groups_html(advice))
    expect(page.locator("#over-time, #backtest")).to_have_count(0)
    expect(column(page, "configuration", 1)).to_have_text(["batch"])


def test_hostile_text_is_shown_whole_on_a_phone_and_on_paper(open_html):
    advice = advice_of(swapped(HOSTILE, "n" * 63, text=HOSTILE), pool(), text=HOSTILE)
    page = open_html(render_groups_html(advice), **PHONE)
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
    expect(column(page, "configuration", 1).last).to_have_text(printable(HOSTILE))
    assert cut_off(page) == []
    assert squeezed("Start Cluster Autoscaler again") in printed(page)
