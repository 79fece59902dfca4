"""What the table says for `nodes`, `rightsize` and `expand`."""

from collections.abc import Iterator

from kube_sunset.model.expansion import Expansion
from kube_sunset.model.node_table import NodeTable
from kube_sunset.model.rightsizing import Rightsizing
from kube_sunset.model.units import counted
from kube_sunset.report.outline import Block, Entry, Heading, Limit, Line, Table
from kube_sunset.report.text import dollars

_NODES = 200
_PODS = 50


def nodes_outline(table: NodeTable, limit: Limit) -> Iterator[Block]:
    sunset = sum(row.sunset for row in table.nodes)
    total = counted(len(table.nodes), "node")
    yield Line(f"{table.status}: the plan retires or swaps {sunset:,} of {total}.", strong=True)
    yield Heading("Nodes before any move, with RAM in GiB")
    amounts = ("RAM requested", "RAM not requested", "Total RAM", "Price/day")
    yield Table(
        ("Node", "Zone", "Instance ID", *amounts, "Sunset"),
        [
            (
                row.name,
                row.zone or "-",
                row.instance_id or "unknown",
                f"{row.requested.memory_gib:,.1f}",
                f"{row.wasted.memory_gib:,.1f}",
                f"{row.allocatable.memory_gib:,.1f}",
                "unknown" if row.daily_price is None else f"${row.daily_price:,.2f}",
                "Yes" if row.sunset else "No",
            )
            for row in limit.first(table.nodes, _NODES)
        ],
        numeric=amounts,
    )
    yield from map(Line, limit.rest(table.nodes, _NODES, "node"))


def rightsizing_outline(advice: Rightsizing, limit: Limit) -> Iterator[Block]:
    yield Line(advice.message, strong=True)
    if saving := advice.saving:
        money = f"{dollars(abs(saving.monthly_saving))} a month"
        money += " more" if saving.monthly_saving < 0 else " less"
        nodes = counted(abs(saving.nodes), "more node" if saving.nodes < 0 else "fewer node")
        nodes = nodes if saving.nodes else "as many nodes"
        yield Line(f"With every recommendation applied, the plan leaves {nodes}, at {money}.")
    if advice.pods:
        yield Heading("Pods, the most urgent first")
        for pod in limit.first(advice.pods, _PODS):
            title = f"{pod.key}: {pod.action} (mode {pod.mode}, difference {pod.diff_text})"
            yield Entry(title, [", ".join(map(str, pod.changes)), pod.reason])
        yield from map(Line, limit.rest(advice.pods, _PODS, "pod"))
    if advice.unfit:
        yield Heading("Pods that would fit on no node at their new size")
        yield from (Entry(pod.key, [pod.message]) for pod in limit.first(advice.unfit, _PODS))
        yield from map(Line, limit.rest(advice.unfit, _PODS, "pod"))


def expansion_outline(advice: Expansion, limit: Limit) -> Iterator[Block]:
    yield Line(advice.message, strong=True)
    if advice.options:
        yield Heading("Node groups, the lowest score first, with prices for one hour")
        counts = ("Nodes", "Pods", "Left over")
        terms = ("Node price", "Pod price", "Ratio", "Unfitness", "Suppressed", "Score")
        yield Table(
            ("Group", "Type", *counts, *terms),
            [
                (
                    option.node_group if option.exists else f"{option.node_group} (new)",
                    option.instance_type,
                    f"{option.node_count:,}",
                    f"{len(option.pods):,}",
                    f"{option.pods_left_over:,}",
                    f"${option.total_node_price:,.4f}",
                    f"${option.total_pod_price:,.4f}",
                    f"{option.ratio:,.3f}",
                    f"{option.unfitness:,.3f}",
                    f"{option.suppressed:,.3f}",
                    f"{option.score:,.3f}",
                )
                for option in limit.first(advice.options, _PODS)
            ],
            numeric=(*counts, *terms),
        )
        yield from map(Line, limit.rest(advice.options, _PODS, "option"))
    if advice.left_over:
        yield Heading("Pods left over")
        yield from (Entry(pod.pod, [pod.reason]) for pod in limit.first(advice.left_over, _PODS))
        yield from map(Line, limit.rest(advice.left_over, _PODS, "pod"))
    if advice.fit_already:
        yield Heading("Pending pods that already have room")
        yield Line(limit.names(advice.fit_already, _PODS))
    if advice.skipped:
        yield Heading("Groups that cannot help")
        for skipped in limit.first(advice.skipped, _PODS):
            kind = f" ({skipped.instance_type})" if skipped.instance_type else ""
            yield Entry(f"{skipped.node_group}{kind}", [skipped.reason])
        yield from map(Line, limit.rest(advice.skipped, _PODS, "group"))
