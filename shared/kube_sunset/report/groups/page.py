"""The advice on groups as one page."""

from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.report.groups import wording
from kube_sunset.report.groups.chart import charts
from kube_sunset.report.groups.migration import migration
from kube_sunset.report.html import render_page


def render_groups_html(advice: GroupAdvice) -> str:
    return render_page(
        "groups.html.j2",
        advice=advice,
        wording=wording,
        charts=charts(advice),
        stages=migration(advice),
    )
