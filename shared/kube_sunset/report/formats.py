"""Every `--output`. A new format is a name in `PlanFormat` and a case in `render_plan`.

`--help` imports this module, so each renderer is imported only when it is chosen.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pydantic import BaseModel

    from kube_sunset.model.configuration import GroupAdvice
    from kube_sunset.model.costs import Costs
    from kube_sunset.model.plan import Plan
    from kube_sunset.model.rightsizing import Rightsizing
    from kube_sunset.report.outline import Block

PlanFormat = Literal["table", "wide", "json", "html", "markdown", "csv", "runbook"]
ReportFormat = Literal["table", "wide", "json"]
RightsizeFormat = Literal["table", "wide", "json", "csv", "html", "kubectl", "kustomize"]
CostsFormat = Literal["table", "wide", "json", "csv", "html", "markdown"]
GroupsFormat = Literal[
    "table", "wide", "json", "html", "markdown", "eksctl", "terraform", "karpenter"
]
# These show the summary and the assumptions. With any other, stderr has every warning.
FOR_PEOPLE = ("table", "wide", "html", "markdown")


@dataclass(frozen=True)
class Terminal:
    width: int | None = None
    colour: bool = False

    def render(self, blocks: Iterable["Block"]) -> str:
        from kube_sunset.report.outline import render_table

        return render_table(blocks, width=self.width, colour=self.colour)


def render_json(document: "BaseModel") -> str:
    return document.model_dump_json(indent=2) + "\n"


def render_plan(plan: "Plan", output: PlanFormat, terminal: Terminal) -> str:
    match output:
        case "json":
            return render_json(plan)
        case "table" | "wide":
            from kube_sunset.report.outline import Limit
            from kube_sunset.report.plan_outline import plan_outline

            return terminal.render(plan_outline(plan, Limit(wide=output == "wide")))
        case "markdown":
            from kube_sunset.report.outline import Limit, render_markdown
            from kube_sunset.report.plan_outline import plan_outline

            return render_markdown(plan_outline(plan, Limit(), with_warnings=True))
        case "html":
            from kube_sunset.report.html import render_html

            return render_html(plan)
        case "csv":
            from kube_sunset.report.csv import render_csv

            return render_csv(plan)
        case "runbook":
            from kube_sunset.report.runbook import render_runbook

            return render_runbook(plan)


def render_rightsizing(advice: "Rightsizing", output: RightsizeFormat, terminal: Terminal) -> str:
    match output:
        case "json":
            return render_json(advice)
        case "table" | "wide":
            from kube_sunset.report.component_outlines import rightsizing_outline
            from kube_sunset.report.outline import Limit

            return terminal.render(rightsizing_outline(advice, Limit(wide=output == "wide")))
        case "csv":
            from kube_sunset.report.rightsizing import render_csv

            return render_csv(advice)
        case "html":
            from kube_sunset.report.html import render_rightsizing_html

            return render_rightsizing_html(advice)
        case "kubectl" | "kustomize":
            from kube_sunset.report import patches

            render = patches.render_kubectl if output == "kubectl" else patches.render_kustomize
            return render(advice)


def render_groups(advice: "GroupAdvice", output: GroupsFormat, terminal: Terminal) -> str:
    from kube_sunset.report.groups import manifests, terraform
    from kube_sunset.report.groups.outline import groups_outline
    from kube_sunset.report.outline import Limit, render_markdown

    match output:
        case "json":
            return render_json(advice)
        case "table" | "wide":
            return terminal.render(groups_outline(advice, Limit(wide=output == "wide")))
        case "markdown":
            return render_markdown(groups_outline(advice, Limit()))
        case "html":
            from kube_sunset.report.groups.page import render_groups_html

            return render_groups_html(advice)
        case "eksctl":
            return manifests.render_eksctl(advice)
        case "terraform":
            return terraform.render_terraform(advice)
        case "karpenter":
            return manifests.render_karpenter(advice)


def render_costs(costs: "Costs", output: CostsFormat, terminal: Terminal) -> str:
    from kube_sunset.report.costs import costs_outline, render_csv
    from kube_sunset.report.outline import Limit, render_markdown

    match output:
        case "json":
            return render_json(costs)
        case "table" | "wide":
            return terminal.render(costs_outline(costs, Limit(wide=output == "wide")))
        case "markdown":
            return render_markdown(costs_outline(costs, Limit()))
        case "csv":
            return render_csv(costs)
        case "html":
            from kube_sunset.report.html import render_costs_html

            return render_costs_html(costs)
