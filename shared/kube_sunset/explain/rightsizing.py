"""Right-sizing advice as it is published, with the nodes and dollars that it frees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.explain.replanning import Change, Replanner
from kube_sunset.explain.spare_room import estimated_bill
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.plan import ConditionalSaving
from kube_sunset.model.requests import CPU, MEMORY, requested
from kube_sunset.model.rightsizing import (
    ALL_REQUESTS,
    MOST_PODS_TO_ESTIMATE,
    SHORTLIST,
    ContainerAdvice,
    PricedChanges,
    ResourceAdvice,
    Rightsizing,
    RightsizingSaving,
    UsageSaving,
)
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner.pipeline import eventual_plan
from kube_sunset.planner.problem import Problem, prepare
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.bill import Bill, monthly
from kube_sunset.pricing.splitting import BASE_RATES
from kube_sunset.rightsizing import ranking
from kube_sunset.rightsizing.applied import unfit_pods, with_resizes, with_specs
from kube_sunset.rightsizing.recommending import recommend
from kube_sunset.rightsizing.resize import Resize
from kube_sunset.rightsizing.targets import recommended_specs
from kube_sunset.rightsizing.usage import MIB, Sizing

_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
# The shortlist is the fewest cuts that give this share of the saving, as far as so many plans tell.
_MOST, _SHORTLIST_PLANS = 2 / 3, 4
# They only order the cuts.
_RATES = dict(zip((CPU, MEMORY), BASE_RATES.tolist(), strict=False))
_CHARTED, _POINTS, _IN_A_PLAN = 40, 84, 4
_LATE = "The deadline came before the recommendations were priced."


class _Fleet(NamedTuple):
    """What a plan with no waiting times leaves."""

    nodes: int
    bill: Bill

    @classmethod
    def after(cls, solution: Solution) -> "_Fleet":
        problem = solution.problem
        change = sum(len(step.add) - len(step.retire) for step in solution.steps)
        return cls(len(problem.situation.cluster.nodes) + change, solution.bill)


class _Pricer:
    """Plans again. A search that was cut short compares with nothing, and gives None."""

    def __init__(self, situation: Situation, work: SearchBudget) -> None:
        self.situation, self._work = replace(situation, memory=None), work
        self.warnings: list[str] = []
        self._today: _Fleet | None = None
        self._affordable = 0

    def _solved(self, situation: Situation) -> Solution | None:
        if not self._work.may_continue():
            return None
        solution = eventual_plan(prepare(situation), self._work)[0]
        return None if self._work.cut_short else solution

    def priced(self, situation: Situation, changes: int) -> PricedChanges | None:
        if self._today is None and (base := self._solved(self.situation)):
            self._today = _Fleet.after(base)
            self._affordable = Replanner(base, self._work).affordable
        if not (self._today and (solution := self._solved(situation))):
            return None
        return _compared(self._today, _Fleet.after(solution), changes)

    def _with_all(self, situation: Situation, stranded: int, changes: int) -> PricedChanges | None:
        priced = self.priced(situation, changes)
        if priced is None:
            self.warnings.append(_LATE)
        elif stranded:
            self.warnings.append(
                f"With every recommendation applied, {counted(stranded, 'pod')} would be "
                "Pending. The saving leaves out the nodes that they need."
            )
        return priced

    def of_vpas(self) -> RightsizingSaving | None:
        cluster = self.situation.cluster
        if not (specs := recommended_specs(cluster)):
            return None
        resized, stranded = with_specs(cluster, specs)
        priced = self._with_all(replace(self.situation, cluster=resized), stranded, len(specs))
        if priced is None:
            return None
        return RightsizingSaving(nodes=priced.nodes, monthly_saving=priced.monthly_saving)

    def of_usage(self, changes: Sequence[Resize]) -> tuple[UsageSaving | None, list[Resize]]:
        """Return the saving, and the shortlist."""
        if not changes:
            return None, []
        everything = self._with_all(*with_resizes(self.situation, changes), len(changes))
        if everything is None or self._today is None:
            return None, []
        cuts, values = _cuts_by_value(self.situation, changes)
        best, low, high = None, 0, min(len(cuts), len(changes) - 1) + 1
        size = int(np.searchsorted(np.cumsum(values), _MOST * sum(values))) + 1
        for _ in range(min(self._affordable, _SHORTLIST_PLANS) * (everything.monthly_saving > 0)):
            if not low < size < high:
                break
            resized, stranded = with_resizes(self.situation, cuts[:size])
            if (priced := self.priced(resized, size)) is None:
                break
            if priced.monthly_saving >= _MOST * everything.monthly_saving and not stranded:
                best, high = priced, size
            else:
                low = size
            size = min((low + high) // 2, 2 * size)
        return _saving(self._today, everything, best), cuts[: best.changes if best else 0]


def _compared(today: _Fleet, after: _Fleet, changes: int) -> PricedChanges:
    return PricedChanges(
        changes=changes,
        nodes=today.nodes - after.nodes,
        monthly_saving=today.bill.monthly_saving(after.bill),
        monthly_bill=monthly(after.bill.hourly),
    )


def _saving(today: _Fleet, everything: PricedChanges, few: PricedChanges | None) -> UsageSaving:
    return UsageSaving(
        monthly_bill_now=monthly(Bill.today(today.bill.prices).hourly),
        monthly_bill_planned=monthly(today.bill.hourly),
        for_this_moment=_is_for_this_moment(today.bill.prices.situation),
        everything=everything,
        shortlist=few,
    )


def _is_for_this_moment(situation: Situation) -> bool:
    scaled = any(group.scaled_by != "nobody" for group in situation.groups.values())
    return scaled or situation.policy.plan.demand == "now"


def _cuts_by_value(
    situation: Situation, changes: Sequence[Resize]
) -> tuple[list[Resize], list[float]]:
    """Order by what each frees at the planned replicas. A scarce resource counts for more."""
    cluster, history = situation.cluster, situation.history
    assert history
    asked = [requested(pod.spec) for pod in cluster.pods]
    weights = {
        name: rate
        * sum(each.get(name, 0) for each in asked)
        / max(sum(node.allocatable.get(name, 0) for node in cluster.nodes), 1)
        for name, rate in _RATES.items()
    }

    at_peak = not _is_for_this_moment(situation)

    def value(resize: Resize) -> float:
        old, new = requested(resize.spec), requested(resize.applied(resize.spec))
        freed = sum(weight * (old.get(n, 0) - new.get(n, 0)) for n, weight in weights.items())
        most = int(history.replicas[resize.row].max()) if at_peak else 0
        return freed * max(most, len(resize.pods))

    valued = sorted(((value(each), each) for each in changes), key=lambda pair: -pair[0])
    return [each for worth, each in valued if worth > 0], [
        worth for worth, _ in valued if worth > 0
    ]


def rightsize(situation: Situation, work: SearchBudget) -> Rightsizing:
    cluster, history, pricer = situation.cluster, situation.history, _Pricer(situation, work)
    work.progress("Sizing requests from usage")
    resizes = recommend(situation)
    changes = [each for each in resizes if each.changes]
    work.progress("Pricing the new requests")
    usage_saving, shortlist = pricer.of_usage(changes)
    pods, saving = ranking.rank_pods(situation), pricer.of_vpas()
    grown = [each for each in changes if each.priority.scale_up]
    specs = {pod.key: each.applied(pod.spec) for each in grown for pod in each.pods}
    unfit = unfit_pods(cluster, specs | recommended_specs(cluster))
    _note_lack_of_room(grown, {pod.key for pod in unfit})
    sentences = [_summary(resizes)] if resizes else []
    if cluster.autoscalers:
        sentences.append(ranking.summary(cluster, pods))
    elif not resizes:
        sentences += ranking.no_autoscalers(cluster), _why_no_usage(situation)
    warnings = (*ranking.warnings(cluster), *_warnings(situation, changes), *pricer.warnings)
    return Rightsizing(
        message=" ".join(sentences),
        autoscalers=len(cluster.autoscalers),
        pods=pods,
        unfit=unfit,
        saving=saving,
        warnings=tuple(dict.fromkeys(warnings)),
        recommendations=_published(situation, resizes, shortlist),
        usage_saving=usage_saving,
        history_days=round(history.days, 1) if history and history.containers else None,
    )


def _note_lack_of_room(grown: Sequence[Resize], unfit: set[str]) -> None:
    for resize in grown:
        if count := sum(pod.key in unfit for pod in resize.pods):
            message = f"No node has room for {counted(count, 'pod')} at the new size."
            for each in resize.sizings:
                if each.advised > each.request:
                    each.note("no-room", f"{message} Make room first.")


def further_saving(
    problem: Problem, work: SearchBudget, replanner: Replanner
) -> tuple[tuple[ConditionalSaving, ...], tuple[ContainerAdvice, ...]]:
    """Return what a plan says of new requests: what they would save, and the first few."""
    situation = problem.situation
    if work.cut_short or len(situation.cluster.pods) > MOST_PODS_TO_ESTIMATE:
        return (), ()
    if not (changes := [each for each in recommend(situation) if each.changes]):
        return (), ()
    raised = [each for each in changes if each.priority.scale_up]
    cuts = [each for each in _cuts_by_value(situation, changes)[0] if not each.priority.scale_up]
    rows = _published(situation, raised[:_IN_A_PLAN] + cuts[:_IN_A_PLAN], ())
    first = tuple(each for each in rows if each.requests)
    resized = with_resizes(situation, changes)[0]
    # The quick estimate packs no pods, and can be far above what `rightsize` then finds.
    if (saving := replanner.extra_savings([Change(resized)])[0]) is None:
        today, after = map(estimated_bill, (problem, prepare(resized)))
        saving = today.monthly_saving(after) if today and after else 0
    if saving <= 0:
        return (), first
    condition = (
        f"An estimate, with the requests of {counted(len(changes), 'workload')} set from their "
        "usage. `kube-sunset rightsize` lists and prices the changes, and "
        f"`--assume-fixed {ALL_REQUESTS}` shows the plan that assumes them."
    )
    return (ConditionalSaving(kind="requests", monthly_saving=saving, condition=condition),), first


def assume_resized(situation: Situation, ids: Sequence[str], work: SearchBudget) -> Situation:
    """Make the changes that one of the IDs names, if any does."""
    if not {ALL_REQUESTS, SHORTLIST} & {*ids}:
        return situation
    changes = [each for each in recommend(situation) if each.changes]
    if not changes:
        why = "no request needs to change" if _has_usage(situation) else _why_no_usage(situation)
        raise BadInputError(f"--assume-fixed: there is no advice on requests: {why}")
    if ALL_REQUESTS not in ids and not (changes := _Pricer(situation, work).of_usage(changes)[1]):
        raise BadInputError(f"--assume-fixed: no shortlist was found, so give {ALL_REQUESTS}")
    return with_resizes(situation, changes)[0]


def _has_usage(situation: Situation) -> bool:
    return bool(situation.history and situation.history.containers)


def _why_no_usage(situation: Situation) -> str:
    if _has_usage(situation):
        return "The history has the usage of no workload that was asked about."
    if situation.history:
        return "The history has no usage, which advice on requests needs."
    return "For advice on requests from usage, give --prometheus or --history."


def _summary(resizes: Sequence[Resize]) -> str:
    raised = sum(each.priority.scale_up for each in resizes)
    changed, seen = sum(each.changes for each in resizes), counted(len(resizes), "workload")
    if not changed:
        return f"No change of requests is advised for the {seen} with usage."
    text = f"Change the requests of {changed:,} of the {seen} with usage."
    return f"{text} A request is too low in {raised:,} of them." if raised else text


def _warnings(situation: Situation, changes: Sequence[Resize]) -> Iterator[str]:
    kinds = ("HorizontalPodAutoscaler", "LimitRange", "ResourceQuota")
    if changes and (unread := [kind for kind in kinds if not situation.cluster.has_read(kind)]):
        yield (
            f"The new requests take no account of kinds that were not read: {', '.join(unread)}. "
            "If the cluster has any, run again with them before you change a request."
        )


def _published(
    situation: Situation, resizes: Sequence[Resize], shortlist: Sequence[Resize]
) -> tuple[ContainerAdvice, ...]:
    inventory, shortlisted = Inventory(situation), {each.key for each in shortlist}
    changes = (each.key for each in resizes if each.changes)
    charted = {*[*dict.fromkeys((*(each.key for each in shortlist), *changes))][:_CHARTED]}
    rows = []
    for resize in resizes:
        (namespace, kind, name), controller = resize.key, resize.controller
        subject = Subject(kind, namespace, name)
        top = inventory.workload_of(resize.pods[0]) if resize.pods else subject
        above = controller and (controller.owner or controller.other_owner)
        operator = inventory.operator_of(top) or (
            above and f"{above.kind} {namespace}/{above.name}"
        )
        stated = resize.template or resize.spec
        for both in zip(resize.of(CPU), resize.of(MEMORY), strict=True):
            container = both[0].container
            listed = stated.init_containers if container.sidecar else stated.containers
            scaling = [s for s in resize.scaling if s.container in (None, container.name)]
            paired = scaling[0] if scaling and both[0].changes else None
            series = _series(situation, resize, both) if resize.key in charted else ((), ())
            rows.append(
                ContainerAdvice(
                    namespace=namespace,
                    kind=kind,
                    name=name,
                    container=container.name,
                    requests={s.resource: _quantity(s, s.advised) for s in both if s.changes},
                    limits={
                        s.resource: _quantity(s, s.advised_limit)
                        for s in both
                        if s.changes and s.advised_limit != s.limit
                    },
                    hpa_target_utilization=paired.target_after
                    if paired and paired.target_after != paired.target_before
                    else None,
                    sidecar=container.sidecar,
                    listed_after=tuple(takewhile(container.name.__ne__, (c.name for c in listed))),
                    resources=tuple(map(_resource_advice, both, series)),
                    scaling=paired,
                    managed_by=str(operator) if operator else controller and controller.managed_by,
                    patchable=kind in _PATCHABLE and not operator,
                    shortlisted=resize.key in shortlisted,
                )
            )
    return tuple(rows)


def _quantity(sizing: Sizing, amount: int) -> str:
    """Exact, since a request may have to equal a limit."""
    return sizing.text(amount) if sizing.resource == CPU or amount % MIB == 0 else str(amount)


def _resource_advice(sizing: Sizing, series: tuple[int | None, ...]) -> ResourceAdvice:
    new_limit = sizing.changes and sizing.advised_limit != sizing.limit
    return ResourceAdvice(
        resource=sizing.resource,
        request=sizing.request or None,
        limit=sizing.limit or None,
        usage=sizing.usage,
        needed=sizing.needed,
        advised=sizing.advised if sizing.changes else None,
        advised_limit=sizing.advised_limit if new_limit else None,
        vpa_target=sizing.vpa_target,
        notes=tuple(sizing.notes),
        series=series if sizing.changes else (),
    )


def _series(
    situation: Situation, resize: Resize, both: Sequence[Sizing]
) -> Sequence[tuple[int | None, ...]]:
    history, past = situation.history, resize.past.get(both[0].container.name)
    if history is None or past is None:
        return (), ()
    usage, steps = history.usage_of(past), len(history.observed)
    starts = np.arange(0, steps, math.ceil(steps / _POINTS))
    peaks = (np.fmax.reduceat(each, starts).tolist() for each in (usage.cpu_max, usage.memory_max))
    return [tuple(None if math.isnan(peak) else round(peak) for peak in each) for each in peaks]
