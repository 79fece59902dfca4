"""Ranks the node groups for the Pending pods, and accounts for every pod that is left."""

from collections.abc import Sequence

from kube_sunset.expander.options import Growth, OptionBuilder, find_growths
from kube_sunset.expander.scoring import preferred_cpus, rank_options, rate_pricing
from kube_sunset.model.advice import Expansion, ExpansionOption, LeftOverPod
from kube_sunset.model.pod import DEFAULT_SCHEDULER, Pod
from kube_sunset.model.requests import requested
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text, counted
from kube_sunset.pricing.bill import monthly


def expand(situation: Situation) -> Expansion:
    pending, settings = situation.cluster.pending_pods, situation.policy.expander
    if not pending:
        return Expansion(message="No pod is waiting for a node.")
    growths, skipped = find_growths(situation)
    builder = OptionBuilder(situation, growths, [pod for pod in pending if not _unmodelled(pod)])
    ranking = rank_options(
        map(builder.build, growths),
        rate_pricing(settings),
        len(situation.cluster.nodes),
        lambda size: settings.preferred_cpus or preferred_cpus(size),
    )
    options = [
        option.model_copy(update={"pods_left_over": len(pending) - len(option.pods)})
        for option in ranking.options
    ]
    fit_already = sorted(pod.key for pod in builder.fitting_already())
    skipped += ranking.skipped
    return Expansion(
        message=_message(options, len(pending), len(fit_already)),
        pending_pods=len(pending),
        preferred_cpus=ranking.preferred_cpus,
        options=tuple(options),
        skipped=tuple(
            sorted(skipped, key=lambda each: (each.node_group, each.instance_type or ""))
        ),
        left_over=_left_over(pending, options),
        fit_already=tuple(fit_already),
        warnings=(
            *map(str, situation.failed_launches),
            *(_notes(growths, options[0]) if options else ()),
        ),
    )


def _unmodelled(pod: Pod) -> str | None:
    if pod.spec.scheduler_name != DEFAULT_SCHEDULER:
        return f"Its scheduler, {pod.spec.scheduler_name}, is not simulated."
    if pod.spec.unmodelled:
        return f"It uses {', '.join(pod.spec.unmodelled)}, which is not simulated."
    return None


def _message(options: Sequence[ExpansionOption], pending: int, fit_already: int) -> str:
    waiting = counted(pending, "Pending pod")
    if options:
        best = options[0]
        nodes = counted(best.node_count, f"{best.instance_type} node")
        action = "Grow" if best.exists else "Create"
        advice = (
            f"{action} {best.node_group} {'by' if best.exists else 'with'} {nodes} for "
            f"{len(best.pods):,} of {waiting}, at ${monthly(best.total_node_price):,.0f} a month."
        )
    else:
        advice = f"No node group can be grown for the {waiting}."
    if fit_already:
        advice += f" The present nodes already have room for {fit_already:,}, so look again first."
    return advice


def _left_over(
    pending: Sequence[Pod], options: Sequence[ExpansionOption]
) -> tuple[LeftOverPod, ...]:
    best_host = {key: option for option in reversed(options) for key in option.pods}

    def reason(pod: Pod) -> str:
        if host := best_host.get(pod.key):
            return f"The best option that hosts it is {host.instance_type} in {host.node_group}."
        wanted = (f"{amount_text(*each)} {each[0]}" for each in sorted(requested(pod.spec).items()))
        return _unmodelled(pod) or (
            "No group can add a node that takes it, within its maximum size. "
            f"It asks for {', '.join(wanted) or 'no resources'}."
        )

    return tuple(
        LeftOverPod(pod=pod.key, reason=reason(pod))
        for pod in pending
        if not options or best_host.get(pod.key) is not options[0]
    )


def _notes(growths: Sequence[Growth], best: ExpansionOption) -> tuple[str, ...]:
    notes = (
        note
        for growth in growths
        for offer in growth.offers
        if (offer.new_group or offer.group, offer.instance_type)
        == (best.node_group, best.instance_type)
        for note in offer.notes
    )
    return tuple(dict.fromkeys(notes))
