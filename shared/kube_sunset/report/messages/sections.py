"""What a person is told, in the sections that e-mail and Slack share."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kube_sunset.model.messages import (
    BlockerSummary,
    DigestMessage,
    GroupsMessage,
    LeverTotal,
    Message,
    RightsizeMessage,
    StepSummary,
    SunsetMessage,
    WithdrawnMessage,
)
from kube_sunset.model.units import counted
from kube_sunset.report import demand, lasting, overview, rightsizing, summary, wording
from kube_sunset.report.messages.compose import LISTED
from kube_sunset.report.text import dollars, printable


class Section(NamedTuple):
    heading: str
    lines: list[str]


def title(message: Message) -> str:
    """The news comes first, since a long cluster name may be cut."""
    match message:
        case DigestMessage(monthly_bill_now=bill, monthly_saving=saving):
            figures = f": {dollars(bill)} a month" if bill else ""
            return f"Weekly digest{figures}" + f", {dollars(saving)} to save" * bool(saving)
        case SunsetMessage(cost=cost) if lasting.nothing_lasts(cost, message.demand):
            news = "No lasting saving"
        case SunsetMessage(cost=cost, totals=totals) if cost.monthly_saving <= 0:
            news = f"Retire {counted(totals.retired, 'node')}"
        case SunsetMessage(cost=cost):
            news = summary.saving(cost)
            if cost.unpriced_nodes:
                news += f" ({counted(cost.unpriced_nodes, 'node')} not priced)"
            if lasting.is_for_now(message.demand):
                news += " (this moment only)"
        case RightsizeMessage(monthly_saving=saving) if saving > 0:
            news = f"Right-sizing saves {dollars(saving)} a month"
        case GroupsMessage(monthly_saving=saving):
            news = f"Other node groups save {dollars(saving)} a month" if saving else "Node groups"
        case WithdrawnMessage():
            news = "Advice withdrawn"
        case _:
            news = "Advice"
    return printable(f"{news} on {message.cluster.name}")


def sections(message: Message) -> list[Section]:
    """No line holds a line break, and no section is empty."""
    where = message.cluster
    opening = [message.summary, f"Cluster {where.name}, {where.region}, account {where.account}."]
    match message:
        case SunsetMessage():
            found = _sunset(message, opening)
        case WithdrawnMessage():
            found = _withdrawn(message, opening)
        case RightsizeMessage():
            found = _rightsize(message, opening)
        case GroupsMessage():
            found = _groups(message, opening)
        case DigestMessage():
            found = _digest(message)
        case _:
            found = iter([Section("", opening)])
    return [Section(heading, [*map(printable, lines)]) for heading, lines in found if lines]


def _sunset(message: SunsetMessage, opening: list[str]) -> Iterator[Section]:
    cost, totals = message.cost, message.totals
    if message.overview:
        opening[:1] = message.overview
        warnings = _listed(message.other_warnings, 0)
    else:  # It was stored by the first release, and its warnings hold the outages.
        opening.append(summary.bill(cost, cost.unpriced_nodes))
        if message.cut_short:
            opening.append("The deadline cut the search short. The plan is checked all the same.")
        warnings = _listed(message.warnings, totals.warnings)
    if message.replaces:
        opening.append("This plan takes the place of the earlier one.")
    if totals.evictions:
        opening.append(
            "Carry it out with `kube-sunset apply`, which skips a node that can no longer go. You "
            "will hear again only if too little of the plan holds."
        )
    yield Section("", opening)
    yield Section("Warnings", warnings)
    undone = lasting.is_partly_undone(cost, message.demand)
    period: wording.Period = "hour" if undone else "month"
    nodes = (
        f"{node.name} ({node.instance_type or 'unknown type'}, "
        + (
            f"{wording.for_period(period, node.hourly_price)} {wording.PER[period]})"
            if node.hourly_price
            else "unknown price)"
        )
        for node in message.nodes[:LISTED]
    )
    yield Section("Nodes to retire", _listed(nodes, totals.retired))
    groups = (
        f"{group.name}, like {group.like}: {demand.instance_types(group)}"
        for group in message.new_groups[:LISTED]
    )
    yield Section("Groups to create", _listed(groups, len(message.new_groups)))
    first, spot = message.first_steps, bool(cost.spot_nodes_at_on_demand_price)
    steps = (
        f"{number}. {_step(step, period, at_most=spot)}" for number, step in enumerate(first, 1)
    )
    legend = wording.fit_legend(step.assurance for step in first if step.evict)
    yield Section("First steps", [*_listed(steps, totals.steps, bullet=""), *legend])
    others = (each for each in message.levers[2:] if each.monthly_saving)
    further = (f"- {e.name}, {overview.cash(e)} a month: {e.command}" for e in others)
    yield Section("What more could be saved", list(further))
    yield Section("Costliest blockers", [line for each in message.blockers for line in _held(each)])
    yield Section("Assumptions", _listed(message.assumptions, 0))


def _withdrawn(message: WithdrawnMessage, opening: list[str]) -> Iterator[Section]:
    opening.append("Carry out no more of it, and uncordon the nodes that you cordoned for it.")
    opening.append("`kube-sunset plan` gives a plan for the cluster as it is now.")
    yield Section("", opening)
    yield Section("Why", _listed(message.reasons, 0))
    yield Section("Nodes that it would have retired", _listed(message.nodes[:LISTED], 0))
    if len(message.nodes) > LISTED or message.truncated:
        yield Section("", ["The plan lists the other nodes."])


def _rightsize(message: RightsizeMessage, opening: list[str]) -> Iterator[Section]:
    advice = message.rightsizing
    if advice.usage_saving:
        opening[1:1] = rightsizing.saving_sentences(advice.usage_saving)
    yield Section("", opening)
    for heading, changes in rightsizing.sections(advice):
        yield Section(
            heading, _listed(map(rightsizing.change_line, changes[:LISTED]), len(changes))
        )
    if advice.changes:
        yield Section(
            "", ["`kube-sunset rightsize -o kubectl` gives the patches, in a safe order."]
        )
    pods = (f"{pod.key}: {', '.join(map(str, pod.changes))}" for pod in advice.pods[:LISTED])
    yield Section("Most urgent", _listed(pods, 0))
    unfit = (f"{pod.key}: {pod.message}" for pod in advice.unfit[:LISTED])
    yield Section("No node has room at the new size", _listed(unfit, 0))


def _groups(message: GroupsMessage, opening: list[str]) -> Iterator[Section]:
    opening[1:1] = message.overview
    yield Section("", opening)
    changes = (
        (f"{dollars(each.monthly_saving)} a month: " if each.monthly_saving else "") + each.summary
        for each in message.changes
    )
    yield Section("Changes", _listed(changes, 0))
    yield Section("Warnings", _listed(message.warnings, 0))
    yield Section("As code", [*map(str, message.code)])


def _digest(message: DigestMessage) -> Iterator[Section]:
    yield Section("", [message.summary])
    if message.monthly_bill_now:
        yield Section("The bill", list(_bill(message)))
        yield Section("What was saved", list(_saved(message)))
        levers = (f"- {lever.name}: {_lever_total(lever)}" for lever in message.levers)
        yield Section("What could be saved", [*levers, "Each figure adds to those above it."])
    names = Counter(cluster.name for cluster in {each.cluster for each in message.actions})
    lines = []
    for number, action in enumerate(message.actions, 1):
        lever, cluster = action.lever, action.cluster
        where = cluster.name if names[cluster.name] == 1 else str(cluster)
        cash = f", {overview.cash(lever)} a month" if lever.monthly_saving else ""
        lines += [
            f"{number}. {where}, {lever.name}{cash}: {overview.description(lever)}",
            f"   Next: {lever.command}",
        ]
    yield Section("The best things to do", lines)
    if message.unread:
        advice = "`kube-sunset doctor --stack NAME` says why. The figures leave them out."
        listed = _listed(message.unread[:LISTED], len(message.unread))
        yield Section("Not analysed in the last two days", [*listed, advice])


def _bill(message: DigestMessage) -> Iterator[str]:
    yield (
        f"Since {message.since:%Y-%m-%d}, the nodes of {counted(message.clusters, 'cluster')} "
        f"ran at {dollars(message.monthly_bill)} a month on average."
    )
    if trend := message.trend:
        part = f"In the {trend.clusters:,} that the last digest had, it"
        yield (
            f"{'That' if trend.clusters == message.clusters else part} is "
            f"{_change(trend.monthly_bill_before, trend.monthly_bill_after)} the "
            f"{dollars(trend.monthly_bill_before)} of the period before. The cpu that pods request "
            f"is {_change(trend.requested_cores_before, trend.requested_cores_after)} what it was."
        )
    else:
        yield "The next digest will have a trend."
    if unpriced := message.unpriced_nodes:
        yield f"The price of {counted(unpriced, 'node')} is unknown, and is left out."


def _change(before: float, after: float) -> str:
    if not before:
        return "above" if after else "level with"
    percent = round(100 * (after - before) / before)
    return f"{abs(percent):,}% {'above' if percent > 0 else 'below'}" if percent else "level with"


def _saved(message: DigestMessage) -> Iterator[str]:
    total, new = message.realised_monthly_saving, message.newly_realised
    if not (total or new or message.saved):
        yield "Nothing yet."
        return
    change = f", {dollars(abs(new))} {'more' if new > 0 else 'less'} than before"
    yield (
        f"What was done on advice {'saves' if total >= 0 else 'costs'} {dollars(abs(total))} a "
        f"month{change * (new not in (0, total))}. "
        f"This period's saving is {dollars(message.saved)}."
    )
    yield "It is net of replacements and of nodes that came back: see `kube-sunset savings`."


def _lever_total(lever: LeverTotal) -> str:
    unknown = f"not known in {counted(lever.unknown_clusters, 'cluster')}"
    cash = f"{'about ' * lever.estimated}{dollars(lever.monthly_saving)} a month"
    parts = {
        f"{cash} in {counted(lever.clusters, 'cluster')}": lever.clusters,
        unknown: lever.unknown_clusters,
    }
    return ", and ".join(text for text, present in parts.items() if present) or "none"


def report_links(message: Message) -> dict[str, str]:
    """Return the page of each cluster that a digest has an action for."""
    actions = message.actions if isinstance(message, DigestMessage) else ()
    return {str(each.cluster): each.report_link for each in actions if each.report_link}


def _listed(items: Iterable[str], total: int, bullet: str = "- ") -> list[str]:
    lines = [bullet + item for item in items]
    return lines + ([f"... and {total - len(lines):,} more"] if total > len(lines) else [])


def _step(step: StepSummary, period: wording.Period, *, at_most: bool) -> str:
    added = ", ".join(f"{count} x {name}" for name, count in step.add.items())
    parts = {
        f"add {added}": step.add,
        f"cordon {counted(step.cordon, 'node')}": step.cordon,
        f"evict {counted(step.evict, 'pod')}": step.evict,
        f"retire {counted(step.retire, 'node')}": step.retire,
    }
    work = ", ".join(text for text, present in parts.items() if present)
    money = wording.step_money(
        step.hourly_saving, step.unpriced_nodes, at_most=at_most, period=period
    )
    fit = f" Pods fit {wording.FITS[step.assurance]}." if step.evict else ""
    return f"{work.capitalize()}: {money}.{fit}"


def _held(blocker: BlockerSummary) -> list[str]:
    estimated = blocker.monthly_saving is None and blocker.monthly_estimate is not None
    figure = blocker.monthly_estimate if estimated else blocker.monthly_saving
    price = wording.blocker_price(figure, blocker.unpriced_nodes, estimated=estimated)
    nodes = counted(blocker.nodes, "node")
    return [f"- {price}, {nodes}: {blocker.message}", f"  Fix: {blocker.fix}"]
