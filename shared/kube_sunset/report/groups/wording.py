"""The sentences and tables that every output of `groups` shares."""

from collections.abc import Iterator
from datetime import timedelta

from kube_sunset.model.configuration import (
    AdvisedGroup,
    Backtest,
    GroupAdvice,
    PoolRequirement,
    PoolSettings,
    PresentGroup,
)
from kube_sunset.model.duration import duration_text
from kube_sunset.model.units import counted, listed
from kube_sunset.report.outline import Table
from kube_sunset.report.text import dollars

_NAMED = 3
_SCALERS = {
    None: "",
    "nobody": "nobody",
    "cluster-autoscaler": "Cluster Autoscaler",
    "karpenter": "Karpenter",
    "auto-mode": "Auto Mode",
}
POLICIES = {"empty": "WhenEmpty", "underutilized": "WhenEmptyOrUnderutilized"}


def present(advice: GroupAdvice, name: str) -> PresentGroup:
    found = (each for each in advice.present_groups if each.name == name)
    return next(found, PresentGroup(name=name))


def is_pool(group: AdvisedGroup) -> bool:
    return not {group.owner, group.scaled_by}.isdisjoint(("karpenter", "auto-mode"))


def with_status(advice: GroupAdvice, status: str, *, pools: bool = False) -> list[AdvisedGroup]:
    return [g for g in advice.groups if g.status == status and is_pool(g) == pools]


def patched_pools(advice: GroupAdvice) -> list[AdvisedGroup]:
    pools = with_status(advice, "changed", pools=True)
    return [each for each in pools if each.node_pool and each.node_pool != each.node_pool_before]


def changes_anything(advice: GroupAdvice) -> bool:
    changed = any(group.status != "unchanged" for group in advice.groups)
    return bool(changed or advice.removed_groups or advice.changed_flags)


def headline(advice: GroupAdvice) -> str:
    saving, now = advice.monthly_saving, advice.monthly_bill_now
    if not changes_anything(advice):
        if advice.is_users_own:
            return "This configuration is the same as today's."
        return "No change to the groups or their autoscaler is worth making."
    subject = "This configuration" if advice.is_users_own else "The advised configuration"
    if advice.strands_pods:
        return f"{subject} is not enough for the pods."
    if saving is None:
        compared = "less" if advice.monthly_bill_after < now else "no less"
        return f"{subject} should cost {compared} than today's. No precise figure is claimed."
    share = f" ({abs(saving) / now:.0%})" if now else ""
    if saving < 0:
        return f"{subject} would cost {dollars(-saving)} a month more{share}."
    return f"{subject} would save {dollars(saving)} a month{share}."


def details(advice: GroupAdvice) -> Iterator[str]:
    if changes_anything(advice) and advice.monthly_saving is not None:
        yield (
            f"The bill goes from {dollars(advice.monthly_bill_now)} to "
            f"{dollars(advice.monthly_bill_after)} a month{_at_prices(advice)}."
        )
    else:
        bill = dollars(advice.monthly_bill_now)
        verb = "is backtested at" if advice.now else "costs"
        yield f"Today's configuration {verb} {bill} a month{_at_prices(advice)}."
    if advice.list_monthly_saving is not None and advice.monthly_saving is not None:
        yield (
            "That is cash, after commitments. At list prices the saving is "
            f"{dollars(advice.list_monthly_saving)} a month."
        )
    now, after = advice.now, advice.after
    if advice.basis == "history" and now and after and after.evictions >= now.evictions + 1:
        outages = f"{counted(round(after.outages), 'short outage')} against {now.outages:,.0f}"
        yield (
            f"Pods move more: the backtest has {counted(round(after.evictions), 'eviction')} "
            f"against today's {now.evictions:,.0f}, and {outages}."
        )
    if advice.autoscaler_monthly_saving:
        more = dollars(advice.autoscaler_monthly_saving)
        yield f"Cluster Autoscaler would save {more} a month beyond the fixed sizes."
    # It would repeat `stranded`, and seem to speak of today's bill.
    if not advice.strands_pods:
        yield advice.confidence


def _at_prices(advice: GroupAdvice) -> str:
    return f", at {advice.price_basis}" if advice.price_basis else ""


def changes_table(advice: GroupAdvice) -> Table:
    if all(each.monthly_saving is None for each in advice.changes):
        return Table(("Change",), [(each.summary,) for each in advice.changes])
    rows = [(dollars(each.monthly_saving), each.summary) for each in advice.changes]
    return Table(("Saves a month", "Change"), rows, ("Saves a month",))


def groups_table(advice: GroupAdvice) -> Table:
    """A row for each node group as AWS would have it, and for each NodePool."""
    rows = []
    for group in advice.groups:
        status = f"new, like {group.like}" if group.status == "new" else group.status
        scaler = _SCALERS[group.scaled_by]
        if is_pool(group):
            size = f"{group.min_size:,}" if group.scaled_by == "nobody" else ""
            rows.append((group.name, status, "by requirements", size, zones(group.zones), scaler))
            continue
        for part in group.node_groups or group.parts():
            known = group.sizes_known or group.status != "unchanged"
            size = size_range(part.min_size, part.max_size) if known else "not read"
            if group.status == "changed" and part.name == group.name:
                size += f" ({present(advice, group.name).size:,} now)"
            rows.append((part.name, status, group.instance_type, size, zones(part.zones), scaler))
    for name in advice.removed_groups:
        old = present(advice, name)
        types = listed([*old.instance_types], _NAMED)
        rows.append((name, "removed", types, f"0 ({old.size:,} now)", "", _SCALERS[old.scaled_by]))
    return Table(("Group", "Status", "Type", "Nodes", "Zones", "Scaled by"), rows)


def zones(names: tuple[str, ...]) -> str:
    """Return `us-east-1a, b, c` for the zones of one region."""
    if len({name[:-1] for name in names}) == 1:
        return ", ".join([names[0], *(name[-1:] for name in names[1:])])
    return ", ".join(names)


def size_range(least: int, most: int | None) -> str:
    if least == most:
        return f"{least:,}"
    return f"{least:,} or more" if most is None else f"{least:,} to {most:,}"


def group_notes(advice: GroupAdvice) -> Iterator[tuple[str, list[str]]]:
    """Yield what there is to say of each group beside its row."""
    for group in advice.groups:
        notes = [group.note] if group.note else []
        if group.fallback_types:
            notes.append(
                f"With one type, it gets no node while EC2 is short of {group.instance_type}. List "
                f"these of the same shape after it: {', '.join(group.fallback_types)}."
            )
        if group.node_pool and group.status != "unchanged":
            notes += _pool_changes(group.node_pool_before or PoolSettings(), group.node_pool)
        if notes:
            yield group.name, notes


def _pool_changes(before: PoolSettings, after: PoolSettings) -> Iterator[str]:
    for verb, these, others in (("Remove", before, after), ("Add", after, before)):
        for each in these.requirements:
            if each not in others.requirements:
                yield f"{verb} the requirement {_requirement(each)}."
    for name, value in disruption_changes(before, after).items():
        yield f"Set {name} to {value}."


def _requirement(requirement: PoolRequirement) -> str:
    values = f" [{', '.join(requirement.values)}]" if requirement.values else ""
    least = f" with minValues {requirement.min_values}" if requirement.min_values else ""
    return f"{requirement.key} {requirement.operator}{values}{least}"


def disruption_changes(before: PoolSettings, after: PoolSettings) -> dict[str, str]:
    """Return the fields of a NodePool's `disruption` that change. `Never` turns it off."""
    if after.consolidation == "none":
        return {} if before.consolidation == "none" else {"consolidateAfter": "Never"}
    fields = {}
    if after.consolidation != before.consolidation:
        fields["consolidationPolicy"] = POLICIES[after.consolidation]
    wait = after.consolidate_after_seconds
    if before.consolidation == "none" or wait != before.consolidate_after_seconds:
        fields["consolidateAfter"] = duration_text(timedelta(seconds=wait))
    return fields


def flags_table(advice: GroupAdvice) -> Table:
    rows = [
        (f"--{name}", advice.present_flags.get(name, "its default"), value)
        for name, value in advice.changed_flags.items()
    ]
    return Table(("Flag", "Today", _after(advice)), rows)


def _after(advice: GroupAdvice) -> str:
    return "Yours" if advice.is_users_own else "Advised"


def backtest_title(advice: GroupAdvice) -> str:
    if advice.basis == "moment" or advice.history_days is None:
        return "Backtest of this moment alone"
    return f"Backtest of {counted(max(1, round(advice.history_days)), 'day')}"


def backtest_table(advice: GroupAdvice) -> Table:
    """A row for the nodes that ran, for today's configuration, and for the other one."""
    columns = ("Bill a month", "Node-hours", "Evictions", "Outages", "Pod-hours waiting")
    runs = {"Today's, backtested": advice.now}
    if changes_anything(advice):
        runs[f"{_after(advice)}, backtested"] = advice.after
    rows = [(title, *_totals(run)) for title, run in runs.items() if run]
    if rows and (real := advice.real):
        totals = (dollars(real.monthly_bill), f"{real.node_hours:,.0f}")
        rows.insert(0, ("What really ran", *totals, "", "", ""))
    # One moment has no hours to add up.
    shown = len(columns) if advice.basis == "history" else 1
    return Table(("Configuration", *columns[:shown]), [row[: shown + 1] for row in rows], columns)


def _totals(run: Backtest) -> tuple[str, ...]:
    spread = f" ± ${run.monthly_bill_spread:,.0f}" if run.monthly_bill_spread >= 1 else ""
    return (
        dollars(run.monthly_bill) + spread,
        *(f"{count:,.0f}" for count in (run.node_hours, run.evictions, run.outages)),
        f"{run.waiting_pod_hours + run.stranded_pod_hours:,.1f}",
    )


def stranded(advice: GroupAdvice) -> Iterator[str]:
    """A configuration can look cheap only because it leaves pods with no node."""
    run, before = advice.after, advice.now.stranded_pod_hours if advice.now else 0
    if run and advice.strands_pods:
        yield (
            f"It leaves pods Pending with no node to add, for {run.stranded_pod_hours:,.1f} "
            f"pod-hours against {before:,.1f} today. Its bill does not pay for them."
        )


def code_formats(advice: GroupAdvice) -> str:
    sentences = []
    if with_status(advice, "new"):
        sentences.append("`-o eksctl` and `-o terraform` give the new groups as code.")
    if patched_pools(advice):
        sentences.append("`-o karpenter` gives the patches to the NodePools.")
    return " ".join(sentences)
