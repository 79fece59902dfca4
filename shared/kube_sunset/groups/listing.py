"""The whole set of groups that the cluster should have, each with its sizes and its reason."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean

from kube_sunset.backtest.stock import POOL_SCALERS
from kube_sunset.groups.fallbacks import fallback_types
from kube_sunset.groups.fixed import FixedSizes
from kube_sunset.groups.trial import Trial
from kube_sunset.groups.type_edits import size_ratio
from kube_sunset.model.configuration import AdvisedGroup, GroupSpec
from kube_sunset.model.plan import FinalGroup

# A maximum that was not read is this many times the most nodes in the backtest.
_ROOM_TO_GROW = 2
# One that is carried over to another type is at least this many times.
_LEAST_ROOM = 1.25
_BY_PLAN = "`kube-sunset plan` has the steps: a lower size alone lets AWS choose which nodes go."


class Listing:
    """`obstacles` says why some groups keep their type. `is_own` leaves stated sizes alone."""

    def __init__(
        self, after: Trial, fixed: FixedSizes, obstacles: Mapping[str, str], *, is_own: bool
    ) -> None:
        self._after, self._backtester, self._fixed = after, after.backtester, fixed
        self._situation, self._obstacles, self._is_own = (
            after.backtester.situation,
            obstacles,
            is_own,
        )

    def __iter__(self) -> Iterator[AdvisedGroup]:
        changed = {group.name for group in self._fixed.changed}
        for spec in self._after.configuration.groups:
            if spec.name not in changed:
                yield self._backtested(spec)
        yield from (self._resized(group) for group in self._fixed.changed if group.size)

    def _backtested(self, spec: GroupSpec) -> AdvisedGroup:
        runs = [run.groups[spec.name] for run in self._after.runs if spec.name in run.groups]
        group, present = self._situation.groups[spec.like], self._backtester.present.get(spec.name)
        nodes_now = round(fmean(run.last_nodes for run in runs)) if runs else len(group.nodes)
        most = max((run.most_nodes for run in runs), default=nodes_now)
        is_known = self._is_own or spec.scaled_by == "nobody" or group.max_size is not None
        sized = spec if spec.max_size is not None else self._with_maximum(spec, most)
        return self._advised(
            sized,
            nodes_now if spec != present else len(group.nodes),
            self._note(spec, was_run=bool(runs)),
            is_same=spec == present,
            sizes_known=is_known,
        )

    def _with_maximum(self, spec: GroupSpec, most: int) -> GroupSpec:
        old, least = self._backtester.present[spec.like], _ROOM_TO_GROW * most
        if old.max_size is not None and spec.scaled_by not in POOL_SCALERS and not self._is_own:
            ratio = size_ratio(self._backtester, old, spec)
            least = math.ceil(max(old.max_size * ratio, _LEAST_ROOM * most))
        zones = max(len(spec.zones), 1)
        size = math.ceil(max(least, spec.min_size, 1) / zones) * zones
        return spec.model_copy(update={"max_size": size})

    def _note(self, spec: GroupSpec, *, was_run: bool) -> str:
        if spec.name in self._fixed.shared:
            return "Its size stays, since its pods would only move to an autoscaler's nodes."
        if spec.scaled_by != "nobody" and not was_run:
            return "No new node of it can be priced or modelled, so its nodes count as fixed."
        if spec.per_zone and not self._is_own:
            return (
                "It is one node group for each zone, because volumes or rules tie some of its "
                "pods to zones and Cluster Autoscaler cannot ask a group for a node in one zone."
            )
        return self._obstacles.get(spec.name, "")

    def _resized(self, group: FinalGroup) -> AdvisedGroup:
        spec = GroupSpec(
            name=group.name,
            like=group.like,
            instance_type=max(group.instance_types, key=group.instance_types.__getitem__),
            zones=tuple(group.zones),
            min_size=group.size,
            max_size=group.size,
            scaled_by="nobody",
        )
        note = _BY_PLAN if group.name == group.like else ""
        return self._advised(spec, group.size, note, is_same=False, sizes_known=True)

    def _advised(
        self, spec: GroupSpec, nodes_now: int, note: str, *, is_same: bool, sizes_known: bool
    ) -> AdvisedGroup:
        backtester, group = self._backtester, self._situation.groups[spec.like]
        present, template = backtester.present.get(spec.name), backtester.stock.template(spec.like)
        has_one_type = not group.is_pool and spec.scaled_by not in POOL_SCALERS
        is_retyped = present and spec.instance_type != present.instance_type
        is_new = not present or bool(is_retyped and self._is_own and not spec.node_pool)
        has_one_type &= is_new or len(template.own_types) == 1
        may_run_short = has_one_type and (is_new or spec.scaled_by != "nobody")
        return AdvisedGroup(
            **dict(spec),
            status="new" if is_new else "unchanged" if is_same else "changed",
            owner=group.owner,
            capacity_type="spot" if template.is_spot else "on-demand",
            node_groups=() if group.is_pool else tuple(spec.parts()),
            sizes_known=sizes_known,
            nodes_now=min(max(nodes_now, spec.min_size), spec.max_size or nodes_now),
            fallback_types=(
                fallback_types(self._situation, backtester.stock, spec) if may_run_short else ()
            ),
            node_pool_before=present.node_pool if present and not is_same else None,
            note=note,
        )
