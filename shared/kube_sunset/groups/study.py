"""Search a cluster's configurations, and confirm the best with fresh backtests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.demand import Demand
from kube_sunset.backtest.settings import present_flags
from kube_sunset.backtest.stock import POOL_SCALERS, Stock, present_spec
from kube_sunset.drain.assess import assess_drain
from kube_sunset.groups.edits import Edit, edited
from kube_sunset.groups.flag_edits import flag_edits
from kube_sunset.groups.own import completed
from kube_sunset.groups.pool_edits import pool_edits
from kube_sunset.groups.search import Search, is_as_safe
from kube_sunset.groups.trial import Pacer, Trial, Trials
from kube_sunset.groups.type_edits import TypeEdits, possible_copies
from kube_sunset.model.configuration import Configuration, GroupSpec
from kube_sunset.model.offers import Offers
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner.offers import replacement_offers

# A search's work at an effort of 1, of which 1e9 takes a second or two. It grows with the pods.
_LEAST_WORK, _WORK_PER_POD, _MOST_WORK = 1e10, 1e6, 5e10
# The confirmation has this share of that as well, and so has the search for an autoscaler.
_CONFIRMATION, _WHAT_IF = 0.6, 0.3
_TURNS_FOR_A_GROUP, _OTHER_TURNS, _MOST_TURNS = 4, 10, 40
_SEARCH_SEEDS, _CONFIRMING_SEEDS = 8, 16


@dataclass(frozen=True)
class Confirmed:
    trials: Trials
    today: Trial
    # Each edit, with the trial of it and all before it.
    steps: Sequence[tuple[Edit, Trial]]
    after: Trial
    # By group, why it keeps its instance type.
    obstacles: Mapping[str, str]


class Study:
    """With `own`, it searches nothing. `effort` is a share of the usual work."""

    def __init__(
        self,
        situation: Situation,
        budget: SearchBudget,
        own: Configuration | None = None,
        effort: float = 1.0,
    ) -> None:
        self._situation, self._budget = situation, budget
        by_size = min(max(_LEAST_WORK, _WORK_PER_POD * len(situation.cluster.pods)), _MOST_WORK)
        self._work = by_size * effort * situation.policy.plan.effort
        self.flags, stock = present_flags(situation.cluster), Stock(situation)
        specs = tuple(present_spec(situation, group) for group in situation.groups.values())
        self.today = Configuration(groups=specs, cluster_autoscaler_flags=self.flags.flags)
        self.own = own and completed(situation, stock, own, self.flags.flags)
        self.offers = Offers() if own else replacement_offers(situation, assess_drain(situation))
        self._copies = possible_copies(situation, self.offers.offers)
        pools = () if own else (spec for spec in specs if spec.scaled_by in POOL_SCALERS)
        # A pool to which a plan could add no node, such as one for Windows, keeps its types.
        offered = {offer.group for offer in self.offers.offers}
        self._pool_edits = [
            edits
            for spec in pools
            for edits in pool_edits(situation, stock, spec, may_widen=spec.name in offered)
        ]
        possible = [
            *(self.own.groups if self.own else ()),
            *(spec for copies in self._copies.values() for spec in copies),
            *edited(self.today, (edit for edits in self._pool_edits for edit in edits)).groups,
        ]
        self.backtester = Backtester(situation, Demand(situation), stock, possible)

    @cached_property
    def _pacer(self) -> Pacer:
        return Pacer(self.backtester, self.today)

    def confirm_own(self) -> Confirmed:
        assert self.own
        trials = self._pacer.trials(self._work / 2, _CONFIRMING_SEEDS)
        return Confirmed(trials, trials.of(self.today), (), trials.of(self.own), {})

    def best(self) -> Confirmed:
        """An edit that does not hold with fresh seeds, or over the whole history, is dropped."""
        scaled = [each for each in self.today.groups if each.scaled_by == "cluster-autoscaler"]
        edits, obstacles = self._search(
            self._pacer, self.today, scaled, self._pool_edits, self._work
        )
        self._budget.progress("Confirming the best configuration")
        work = self._work * _CONFIRMATION / (1 + len(edits))
        trials = self._pacer.trials(work, _CONFIRMING_SEEDS if self._is_scaled else 1)
        today = trials.of(self.today)
        steps = [
            (edit, trials.of(edited(self.today, edits[: n + 1]))) for n, edit in enumerate(edits)
        ]
        # The edits were taken together, so only the last of them can be dropped.
        while steps and not (is_as_safe(steps[-1][1], today) and _pays(steps, today)):
            steps.pop()
        return Confirmed(trials, today, steps, steps[-1][1] if steps else today, obstacles)

    @property
    def _is_scaled(self) -> bool:
        return any(spec.scaled_by != "nobody" for spec in self.today.groups)

    def with_autoscaler(self, confirmed: Confirmed, shared: Sequence[str]) -> Trial | None:
        """The best found if Cluster Autoscaler scaled the fixed groups too, but for `shared`."""
        groups = self._situation.groups
        fixed = [
            spec.model_copy(update=_scaled(spec))
            for spec in confirmed.after.configuration.groups
            if spec.scaled_by == "nobody" and not (spec.name in shared or groups[spec.like].is_pool)
        ]
        if not (fixed and self._budget.may_continue()):
            return None
        self._budget.progress("Backtesting an autoscaler for the fixed groups")
        names = tuple(spec.name for spec in fixed)
        scaling = Edit("", "groups", "", groups=names, specs=tuple(fixed))
        base, work = edited(confirmed.after.configuration, [scaling]), self._work * _WHAT_IF
        pacer = Pacer(self.backtester, base)
        edits, _ = self._search(pacer, base, fixed, [], work)
        trial = pacer.trials(work / 2, _CONFIRMING_SEEDS).of(edited(base, edits))
        return trial if trial.stranded_pod_hours <= confirmed.after.stranded_pod_hours + 1 else None

    def _search(
        self,
        pacer: Pacer,
        base: Configuration,
        scaled: Sequence[GroupSpec],
        of_pools: Sequence[Sequence[Edit]],
        work: float,
    ) -> tuple[list[Edit], Mapping[str, str]]:
        """Return the edits that pay, and why some groups keep their instance type."""
        if not (scaled or any(of_pools)):
            return [], {}
        self._budget.progress("Backtesting other configurations")
        turns = min(_OTHER_TURNS + _TURNS_FOR_A_GROUP * (len(scaled) + len(of_pools)), _MOST_TURNS)
        trials = pacer.trials(work / turns, _SEARCH_SEEDS)
        start = trials.of(base)
        types = TypeEdits(self.backtester, scaled, self._copies, start.runs[0])
        flags = flag_edits(base.cluster_autoscaler_flags) if scaled else ()
        rivals = [*flags, *types, *of_pools]
        return Search(trials, start, rivals).run(work, self._budget), types.obstacles


def _scaled(spec: GroupSpec) -> dict[str, object]:
    least = min(len(spec.zones), spec.min_size)
    return {"scaled_by": "cluster-autoscaler", "min_size": least, "max_size": None}


def _pays(steps: Sequence[tuple[Edit, Trial]], today: Trial) -> bool:
    *before, last = (trial.monthly_bill for trial in (today, *(trial for _, trial in steps)))
    return last < min(before)
