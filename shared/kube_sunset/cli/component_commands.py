"""`nodes`, `rightsize` and `expand`."""

from kube_sunset.cli.flags import Inputs, ReportFormat, Settings, Stops
from kube_sunset.cli.outputs import write_report
from kube_sunset.cli.running import analysing
from kube_sunset.cli.streams import warn


def nodes(inputs: Inputs, settings: Settings, stops: Stops, output: ReportFormat = "table") -> None:
    """List each node's price and waste, and whether it can go."""
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset.advisor import make_plan, node_table
        from kube_sunset.report.component_outlines import nodes_outline

        plan, _ = make_plan(situation, work)
        table = node_table(situation, plan)
    warn((*plan.warnings, *table.warnings))
    write_report(table, nodes_outline, output)


def rightsize(
    inputs: Inputs, settings: Settings, stops: Stops, output: ReportFormat = "table"
) -> None:
    """Rank the pods to resize after their VerticalPodAutoscalers."""
    with analysing(inputs, settings, stops) as (situation, work):
        from kube_sunset import advisor
        from kube_sunset.report.component_outlines import rightsizing_outline

        advice = advisor.rightsize(situation, work)
    warn((*situation.cluster.warnings, *advice.warnings))
    write_report(advice, rightsizing_outline, output)


def expand(inputs: Inputs, settings: Settings, output: ReportFormat = "table") -> None:
    """Rank the node groups to grow for the Pending pods, by price."""
    with analysing(inputs, settings, Stops()) as (situation, _):
        from kube_sunset import advisor
        from kube_sunset.report.component_outlines import expansion_outline

        advice = advisor.expand(situation)
    warn((*situation.cluster.warnings, *advice.warnings))
    write_report(advice, expansion_outline, output)
