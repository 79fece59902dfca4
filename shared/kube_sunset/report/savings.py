"""What came of the advice, for a terminal."""

from collections.abc import Iterator

from kube_sunset.model.savings import ClusterSavings, Savings
from kube_sunset.model.units import counted
from kube_sunset.report.outline import Block, Heading, Limit, Line, Table
from kube_sunset.report.text import dollars

_PLANS, _NODES, _CLUSTERS = 5, 10, 20


def savings_outline(savings: Savings, limit: Limit) -> Iterator[Block]:
    read = [each for each in savings.clusters if each.since]
    yield Line(_headline(savings, measured=bool(read)), strong=savings.monthly_saving > 0)
    yield from map(Line, _sentences(savings, measured=bool(read)))
    if read:
        since, until = min(e.since for e in read if e.since), max(e.until for e in read if e.until)
        yield Heading(f"The bill, from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} UTC")
        yield _bill(savings)
    if len(savings.clusters) > 1:
        yield from _clusters(savings, limit)
    else:
        yield from _plans_and_nodes(savings.clusters[0], limit)


def _headline(savings: Savings, *, measured: bool) -> str:
    if not measured:
        return "The bill has not been recorded in this period, so no saving is measured."
    if earlier := savings.earlier_monthly_saving:
        new = savings.monthly_saving
        change = f"{dollars(abs(new))} {'more' if new > 0 else 'less'} than" if new else "as"
        return (
            f"Acting on the advice saves {dollars(earlier + new)} a month, {change} at the start "
            f"of this period, in which {dollars(savings.saved)} was saved."
        )
    if savings.monthly_saving < 0:
        return f"Acting on the advice has added {dollars(-savings.monthly_saving)} a month so far."
    if not (savings.monthly_saving or savings.saved):
        return "Nothing has been saved in this period."
    return (
        f"Acting on the advice saves {dollars(savings.monthly_saving)} a month, "
        f"and {dollars(savings.saved)} was saved in this period."
    )


def _sentences(savings: Savings, *, measured: bool) -> Iterator[str]:
    plans = sum(len(each.plans) for each in savings.clusters)
    still_open = savings.open_monthly_saving
    yield (
        f"Advised: {counted(savings.nodes_advised, 'node')} to retire, in {counted(plans, 'plan')}."
        + (f" What is still open was to save {dollars(still_open)} a month." if still_open else "")
    )
    added = f", and {counted(savings.nodes_added, 'replacement')} joined" if measured else ""
    yield f"Done: {savings.nodes_retired:,} of them went{added}."
    ways = [node.counted for each in savings.clusters for node in each.gone]
    if early := ways.count("estimated"):
        yield (
            f"{counted(early, 'node')} went before the bill was recorded. Net of the planned "
            f"replacements, that is about {dollars(savings.estimated_monthly_saving)} a month "
            "more, if no node came back."
        )
    if passing := ways.count("passing"):
        yield (
            f"{counted(passing, 'node')} went where an autoscaler adds nodes again, "
            "which counts as demand and not as a saving."
        )
    if unpriced := savings.unpriced_nodes:
        yield f"The price of {counted(unpriced, 'node')} is unknown, and is left out."


def _bill(savings: Savings) -> Table:
    bill = savings.bill
    changes = {
        "Advised nodes that went": bill.retired,
        "Their replacements": bill.replacements,
        "Nodes that came back": bill.came_back,
        "Demand, and other changes of nodes": bill.demand,
        "Changes of price": bill.prices,
        "Taken up by commitments": bill.commitments,
    }

    def moment(name: str, nodes: int, cores: float, amount: float) -> list[str]:
        return [f"{name}: {counted(nodes, 'node')}, {cores:,.1f} cores requested", dollars(amount)]

    rows = [
        moment("Before", savings.nodes_before, savings.requested_cores_before, bill.before),
        *([f"  {name}", f"{'+' * (v > 0)}{dollars(v)}"] for name, v in changes.items() if v),
        moment("After", savings.nodes_after, savings.requested_cores_after, bill.after),
    ]
    return Table(["", "A month"], rows, numeric=["A month"])


def _clusters(savings: Savings, limit: Limit) -> Iterator[Block]:
    clusters = sorted(savings.clusters, key=lambda each: -each.monthly_saving)
    figures = ["Advised", "Gone", "Bill before", "Saving", "Demand", "Bill after"]
    rows = [
        [
            str(each.cluster),
            f"{each.nodes_advised:,}",
            f"{each.nodes_retired:,}",
            *(
                dollars(amount if each.since else None)
                for amount in (
                    each.bill.before,
                    each.monthly_saving,
                    each.bill.demand,
                    each.bill.after,
                )
            ),
        ]
        for each in limit.first(clusters, _CLUSTERS)
    ]
    yield Heading("By cluster, in nodes and in dollars a month")
    yield Table(["Cluster", *figures], rows, numeric=figures)
    yield from map(Line, limit.rest(clusters, _CLUSTERS, "cluster"))


def _plans_and_nodes(savings: ClusterSavings, limit: Limit) -> Iterator[Block]:
    if plans := savings.plans[::-1]:
        figures = ["Advised a month", "Nodes", "Gone"]
        rows = [
            [p.advice_id, p.status, dollars(p.monthly_saving), f"{p.nodes:,}", f"{p.nodes_gone:,}"]
            for p in limit.first(plans, _PLANS)
        ]
        yield Heading(f"Plans for {savings.cluster}")
        yield Table(["Plan", "Status", *figures], rows, numeric=figures)
        yield from map(Line, limit.rest(plans, _PLANS, "plan"))
    if gone := savings.gone[::-1]:
        rows = [
            [node.name, node.instance_id or "", f"{node.gone_at:%Y-%m-%d %H:%M}", node.counted]
            for node in limit.first(gone, _NODES)
        ]
        yield Heading("Advised nodes that went")
        yield Table(["Node", "Instance", "Gone by", "Counted"], rows)
        yield from map(Line, limit.rest(gone, _NODES, "node"))
