"""Chooses the renderer for `--output`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Option

from kube_sunset.cli.streams import write, write_table
from kube_sunset.report.outline import Block, Limit

if TYPE_CHECKING:
    from kube_sunset.model.cluster import Cluster
    from kube_sunset.model.frozen import Document
    from kube_sunset.model.plan import Plan

D = TypeVar("D", bound="Document")
PlanFormat = Annotated[
    Literal["table", "wide", "json", "html", "markdown", "csv", "runbook"],
    Option("--output", "-o", help="`wide` is the table with every eviction and every node."),
]


def write_report(document: D, outline: Callable[[D, Limit], Iterable[Block]], output: str) -> None:
    if output == "json":
        from kube_sunset.report.json import render_json

        write(render_json(document))
    else:
        write_table(outline(document, Limit(wide=output == "wide")))


def write_plan(plan: "Plan", cluster: "Cluster", output: PlanFormat) -> None:
    from kube_sunset.report.plan_outline import plan_outline

    match output:
        case "table" | "wide" | "json":
            write_report(plan, plan_outline, output)
        case "html":
            from kube_sunset.report.html import render_html

            write(render_html(plan, cluster))
        case "markdown":
            from kube_sunset.report.markdown import render_markdown
            from kube_sunset.report.plan_outline import warning_outline

            write(render_markdown([*plan_outline(plan, Limit()), *warning_outline(plan)]))
        case "csv":
            from kube_sunset.report.csv import render_csv

            write(render_csv(plan))
        case "runbook":
            from kube_sunset.report.runbook import render_runbook

            write(render_runbook(plan))
