"""Put the advice on groups together."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from statistics import fmean

from kube_sunset.explain.present_groups import present_groups
from kube_sunset.explain.summary import cluster_ref
from kube_sunset.groups import caveats
from kube_sunset.groups.figures import Figures, Reality
from kube_sunset.groups.fixed import FixedSizes, fixed_sizes
from kube_sunset.groups.listing import Listing
from kube_sunset.groups.own import doubts
from kube_sunset.groups.search import strands_more
from kube_sunset.groups.study import Confirmed, Study
from kube_sunset.model.configuration import Change, Configuration, GroupAdvice
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.caveats import basis, price_warnings
from kube_sunset.pricing.commitments import Instance
from kube_sunset.pricing.prices import Prices

# A first look, for the overview of a plan, takes this share of the work, on so many pods at most.
_FIRST_LOOK, _MOST_PODS_FOR_A_LOOK = 0.05, 5000


def advise_groups(
    situation: Situation, work: SearchBudget | None = None, own: Configuration | None = None
) -> GroupAdvice:
    """Search for the best configuration or, with `own`, backtest that one."""
    if not situation.groups:
        raise BadInputError("the cluster has no node of any node group or NodePool.")
    if not Bill.today(Prices(situation)).list_hourly:
        raise BadInputError(
            "no node has a known price, so there is no bill to backtest. Give --catalog a file "
            "with the prices of the nodes' instance types."
        )
    situation, work = replace(situation, memory=None), work or SearchBudget()
    work.progress("Preparing the backtest")
    study = Study(situation, work, own)
    confirmed = study.confirm_own() if own else study.best()
    fixed = FixedSizes() if own else fixed_sizes(situation, study.offers, work)
    backtester, history = study.backtester, study.backtester.demand.history
    now, after = Figures(confirmed.today), Figures(confirmed.after, fixed)
    reality = Reality(backtester, confirmed.trials.pace) if history else None
    real = reality.beside(now) if reality else None
    groups = tuple(Listing(confirmed.after, fixed, confirmed.obstacles, is_own=bool(own)))
    scalers = {each.scaled_by for each in (*study.today.groups, *groups)}
    is_backtested = scalers != {"nobody"} or bool(own)
    is_precise, confidence = caveats.confidence_of(confirmed.today, real)
    if not is_backtested:
        is_precise, confidence = True, _of_fixed_groups(fixed, has_history=bool(history))
    if strands_pods := strands_more(confirmed.after, confirmed.today):
        is_precise, confidence = False, "It leaves pods with no node, so its bill is too low."
    what_if = None if own else study.with_autoscaler(confirmed, [*fixed.shared])
    at_list_prices = fmean(now.bills(at_list_prices=True)) - fmean(after.bills(at_list_prices=True))
    has_cash = is_precise and backtester.prices.commitments
    stride = confirmed.trials.pace.stride * backtester.demand.step
    return GroupAdvice(
        groups=groups,
        cluster_autoscaler_flags=confirmed.after.configuration.cluster_autoscaler_flags,
        monthly_bill_now=now.bill,
        monthly_bill_after=after.bill,
        monthly_saving=round(now.bill - after.bill, 2) if is_precise else None,
        list_monthly_saving=round(at_list_prices, 2) if has_cash else None,
        basis="history" if history else "moment",
        confidence=confidence,
        strands_pods=strands_pods,
        price_basis=basis(backtester.prices),
        is_users_own=bool(own),
        history_days=round(confirmed.today.runs[0].hours / 24, 2) if history else None,
        step_minutes=stride / timedelta(minutes=1) if history else None,
        changes=tuple(_changes(confirmed, after, is_precise=is_precise)),
        removed_groups=tuple(sorted(situation.groups.keys() - {each.name for each in groups})),
        present_groups=present_groups(situation),
        present_flags=study.flags.flags,
        autoscaler_deployment=study.flags.deployment,
        real=real,
        now=now.totals if is_backtested else None,
        after=after.totals if is_backtested else None,
        autoscaler_monthly_saving=(
            round(max(after.bill - what_if.monthly_bill, 0), 2) if what_if else None
        ),
        series=tuple(reality.series(now, after)) if reality else (),
        warnings=(
            *situation.cluster.warnings,
            *situation.cloud.warnings,
            *(situation.history.warnings if situation.history else ()),
            *price_warnings(backtester.prices),
            *(study.flags.warnings if "cluster-autoscaler" in scalers else ()),
            *(doubts(backtester, study.own, study.flags.flags) if study.own else ()),
            *study.offers.warnings,
            *fixed.warnings,
            *caveats.warnings_of(confirmed.today, confirmed.after, groups),
            *["The deadline cut the search short."] * work.cut_short,
        ),
        assumptions=tuple(caveats.assumptions_of(backtester, groups)),
        cluster=cluster_ref(situation),
        generated_at=situation.now,
    )


def share_saved(situation: Situation, work: SearchBudget) -> float | None:
    """About what part of the bill other settings of the autoscaled groups would save."""
    if len(situation.cluster.pods) > _MOST_PODS_FOR_A_LOOK or work.cut_short:
        return None
    quiet = SearchBudget(work.out_of_time)
    confirmed = Study(replace(situation, memory=None), quiet, effort=_FIRST_LOOK).best()
    before = confirmed.today.monthly_bill
    return 1 - confirmed.after.monthly_bill / before if before and work.may_continue() else None


def _of_fixed_groups(fixed: FixedSizes, *, has_history: bool) -> str:
    basis = fixed.confidence
    if not has_history:
        basis = "There is no history, so this is one moment only, and the peak is a guess."
    return f"No autoscaler was found, so the sizes are fixed, as in a plan. {basis}".strip()


def _changes(confirmed: Confirmed, after: Figures, *, is_precise: bool) -> Iterator[Change]:
    last = Figures(confirmed.today).bill
    for edit, trial in confirmed.steps:
        bill = Figures(trial).bill
        saving, last = round(last - bill, 2) if is_precise else None, bill
        yield Change(
            kind=edit.kind, summary=edit.summary, groups=edit.groups, monthly_saving=saving
        )
    so_far: dict[str, Counter[Instance]] = {}
    for like, instances in after.fixed.by_group.items():
        so_far[like] = instances
        bill = Figures(after.trial, FixedSizes(by_group=so_far)).bill
        own = [each for each in after.fixed.changed if each.like == like]
        sizes = " and ".join(f"{counted(g.size, 'node')} in {g.name}" for g in own if g.size)
        is_gone = any(each.name == like and not each.size for each in own)
        summary = f"Replace {like} with {sizes}." if is_gone else f"Run {sizes}."
        saving, last = round(last - bill, 2), bill
        yield Change(
            kind="fixed-sizes",
            summary=summary if sizes else f"Remove {like}.",
            groups=(like,),
            monthly_saving=saving,
        )
