"""What the table says for `nodes`, `explain`, `rightsize` and `expand`."""

from collections import Counter
from collections.abc import Iterator

from kube_sunset.model.advice import Expansion, ExpansionOption, NodeTable
from kube_sunset.model.explanation import Explanation, PodExplanation
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import (
    ContainerAdvice,
    ResourceAdvice,
    Rightsizing,
    ScalingAdvice,
)
from kube_sunset.model.units import amount_text, counted
from kube_sunset.report import summary
from kube_sunset.report.outline import Block, Entry, Heading, Limit, Line, Table
from kube_sunset.report.plan_outline import assumption_outline, blocker_outline, node_entry
from kube_sunset.report.rightsizing import (
    change_text,
    notes,
    saving_sentences,
    sections,
    target_text,
    vpa_sentence,
)
from kube_sunset.report.wording import monthly_dollars, unpriced_names

_NODES = 200
_PODS = 50
_ROWS, _NOTES = 30, 15
_CHANGE_COLUMNS = ("Workload", "Container", "Cpu", "Memory", "HPA target", "Set by")


def nodes_outline(table: NodeTable, plan: Plan, limit: Limit) -> Iterator[Block]:
    yield Line(summary.headline(plan), strong=True)
    yield from map(Line, (*summary.caveats(plan), summary.actions(plan), *summary.details(plan)))
    yield Line("`kube-sunset plan` gives the steps, and `kube-sunset explain NODE` the reasons.")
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
                row.action.capitalize() if row.sunset else "No",
            )
            for row in limit.first(table.nodes, _NODES)
        ],
        numeric=amounts,
    )
    yield from map(Line, limit.rest(table.nodes, _NODES, "node"))
    actions = Counter(row.action for row in table.nodes)
    if actions["swap"]:
        yield Line(
            f"Retire: {counted(actions['retire'], 'node')} can go with no new one. "
            f"Swap: {counted(actions['swap'], 'node')} can go once the plan's new ones are added. "
            "With --no-replace, some of those may be retired outright."
        )
    yield from assumption_outline(plan, limit)


def rightsizing_outline(advice: Rightsizing, limit: Limit) -> Iterator[Block]:
    yield Line(advice.message, strong=True)
    if advice.usage_saving:
        yield from map(Line, saving_sentences(advice.usage_saving))
    if advice.changes:
        yield Line(
            "Nothing has been changed. For patches, use -o kubectl or -o kustomize. For the plan "
            "that follows, run `kube-sunset plan --assume-fixed requests`."
        )
    yield from _usage_outline(advice, limit)
    if advice.recommendations and advice.autoscalers:
        yield Heading("What the VerticalPodAutoscalers recommend")
        yield Line(f"{counted(len(advice.pods), 'pod')} due for an update.")
    if advice.saving:
        yield Line(vpa_sentence(advice.saving))
    yield from _vpa_outline(advice, limit)


def _usage_outline(advice: Rightsizing, limit: Limit) -> Iterator[Block]:
    columns = (
        _CHANGE_COLUMNS if any(each.managed_by for each in advice.changes) else _CHANGE_COLUMNS[:-1]
    )
    for heading, changes in sections(advice):
        yield Heading(heading)
        yield Table(
            columns, [_change_row(each)[: len(columns)] for each in limit.first(changes, _ROWS)]
        )
        yield from map(Line, limit.rest(changes, _ROWS, "container"))
    if any(each.managed_by for each in advice.changes):
        yield Line("Make each change in the tool that sets the request, or it will undo the patch.")
    if paired := {(c.title, c.scaling): c.scaling for c in advice.changes if c.scaling}:
        yield Heading("Replicas over the history, by the HPA's formula, before and after")
        rows = [(title, *_replay_cells(each)) for (title, _), each in paired.items()]
        figures = ("Mean", "Peak", "Time at min", "Time at max", "Room for a rise")
        yield Table(("Workload", *figures), limit.first(rows, _NOTES), numeric=figures)
        yield from map(Line, limit.rest(rows, _NOTES, "workload"))
    noted = [(each, lines) for each in advice.recommendations if (lines := notes(each, limit.wide))]
    if noted:
        yield Heading("What changed or held back the advice")
        # A request that stays too low is a risk.
        noted.sort(key=lambda pair: not any(map(_stays_too_low, pair[0].resources)))
        for each, lines in limit.first(noted, _NOTES):
            yield Entry(f"{each.title}, container {each.container}", lines)
        yield from map(Line, limit.rest(noted, _NOTES, "container"))


def _stays_too_low(each: ResourceAdvice) -> bool:
    return each.is_withheld and (each.needed or 0) > (each.request or 0)


def _change_row(advice: ContainerAdvice) -> tuple[str, ...]:
    changes = {each.resource: change_text(each) for each in advice.resources if each.advised}
    cells = (changes.get(name, "-") for name in ("cpu", "memory"))
    return (
        advice.title,
        advice.container,
        *cells,
        target_text(advice) or "-",
        advice.managed_by or "-",
    )


def _replay_cells(scaling: ScalingAdvice) -> Iterator[str]:
    for before, after, unit in zip(
        scaling.before.model_dump().values(),
        scaling.after.model_dump().values(),
        ("", "", "%", "%", "%"),
        strict=True,
    ):
        yield f"{before:g}{unit}" + (f" -> {after:g}{unit}" if after != before else "")


def _vpa_outline(advice: Rightsizing, limit: Limit) -> Iterator[Block]:
    if advice.pods:
        yield Heading("Pods, the most urgent first")
        for pod in limit.first(advice.pods, _PODS):
            action = "no action" if pod.action == "none" else pod.action
            gap = "" if pod.resource_diff is None else f", requests off by {pod.diff_text}"
            changes = [each for each in pod.changes if each.request != each.target] or pod.changes
            title = f"{pod.key}: {action} (updateMode {pod.mode}{gap})"
            yield Entry(title, [", ".join(map(str, changes)), pod.reason])
        yield from map(Line, limit.rest(advice.pods, _PODS, "pod"))
    if advice.unfit:
        yield Heading("Pods that would fit on no node at their new size")
        yield from (Entry(pod.key, [pod.message]) for pod in limit.first(advice.unfit, _PODS))
        yield from map(Line, limit.rest(advice.unfit, _PODS, "pod"))


def expansion_outline(advice: Expansion, limit: Limit) -> Iterator[Block]:
    yield Line(advice.message, strong=True)
    if advice.options:
        yield Heading("Node groups that could grow, the best first")
        counts = ("Nodes", "Pods", "Left over", "Cost/month", "Score")
        terms = ("Node price", "Pod price", "Ratio", "Unfitness", "Suppressed") * limit.wide
        columns = ("Group", "Type", *counts, *terms)
        rows = [_option_row(each)[: len(columns)] for each in limit.first(advice.options, _PODS)]
        yield Table(columns, rows, numeric=(*counts, *terms))
        yield Line(
            "The lowest score wins: the new nodes' price for the requests that they host, with a "
            "penalty for nodes that are too large or too small for a cluster of this size."
        )
        if limit.wide:
            yield Line(
                "As in Cluster Autoscaler's price expander, the ratio compares the nodes' hourly "
                "price with a nominal price of the pods. Unfitness is the penalty for size, and "
                "is suppressed when many nodes are added. The score is ratio x suppressed."
            )
        yield from map(Line, limit.rest(advice.options, _PODS, "option"))
    if advice.left_over:
        yield Heading("Pods that would stay Pending")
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


def _option_row(option: ExpansionOption) -> tuple[str, ...]:
    return (
        option.node_group if option.exists else f"{option.node_group} (new)",
        option.instance_type,
        *(f"{count:,}" for count in (option.node_count, len(option.pods), option.pods_left_over)),
        monthly_dollars(option.total_node_price),
        f"{option.score:,.3f}",
        *(f"${price:,.4f}" for price in (option.total_node_price, option.total_pod_price)),
        *(f"{term:,.3f}" for term in (option.ratio, option.unfitness, option.suppressed)),
    )


def explanation_outline(explanation: Explanation, plan: Plan, limit: Limit) -> Iterator[Block]:
    everything = Limit(wide=True)
    yield Line(explanation.summary, strong=True)
    yield from map(Line, summary.caveats(plan))
    if explanation.node:
        yield Heading("Node")
        yield node_entry(explanation.node, everything)
    if explanation.pods:
        yield Heading("Pod" if len(explanation.pods) == 1 else "Pods")
        yield from map(_pod_entry, limit.first(explanation.pods, _PODS))
        yield from map(Line, limit.rest(explanation.pods, _PODS, "pod"))
    yield from blocker_outline(explanation.blockers, unpriced_names(plan), everything)
    yield from assumption_outline(plan, limit)


def _pod_entry(pod: PodExplanation) -> Entry:
    facts = [f"{name} {amount_text(name, amount)}" for name, amount in pod.requests.items()]
    if pod.workload:
        facts.insert(0, f"{pod.workload.kind} {pod.workload.name}")
    details = [pod.summary, *(f"{reason.code}: {reason.message}" for reason in pod.reasons)]
    if (placement := pod.placement) and not placement.fits:
        details += [
            f"{rule} excluded {count:,} of {counted(placement.nodes, 'node')}."
            for rule, count in placement.excluded.items()
        ]
        if placement.nearest_miss:
            details.append(f"Nearest miss: {placement.nearest_miss}")
    return Entry(f"{pod.pod} ({', '.join(facts) or 'no requests'})", details)
