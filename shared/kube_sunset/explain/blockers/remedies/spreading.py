"""Hard rules that keep pods apart. The fix turns each into a preference."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from kube_sunset.explain.blockers.remedy import Remedy, template_patch
from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.model.plan import Cause
from kube_sunset.model.pod import PodSpec
from kube_sunset.model.situation import Situation

_STRONGEST = 100
_ANTI_AFFINITY = "/spec/template/spec/affinity/podAntiAffinity"
_REQUIRED = f"{_ANTI_AFFINITY}/requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = f"{_ANTI_AFFINITY}/preferredDuringSchedulingIgnoredDuringExecution"
_SPREAD = "/spec/template/spec/topologySpreadConstraints"


class AntiAffinity(Remedy):
    prefix = kind = "anti-affinity"
    pod_field = "affinity"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        workloads = inventory.workloads.items()
        return (each for each, pods in workloads if any(pod.spec.anti_affinity for pod in pods))

    def _describe(self, inventory: Inventory) -> Cause:
        spec = next(p.spec for p in inventory.pods_of(self.subject) if p.spec.anti_affinity)
        rules = "; ".join(
            f"its {term.topology_key} with pods that match {term.selector}"
            for term in spec.anti_affinity
        )
        patch: list[dict[str, Any]] = []
        if not spec.preferred_anti_affinity:
            patch.append({"op": "add", "path": _PREFERRED, "value": []})
        for _ in spec.anti_affinity:
            patch += [
                {"op": "add", "path": f"{_PREFERRED}/0", "value": {"weight": _STRONGEST}},
                {"op": "move", "from": f"{_REQUIRED}/0", "path": f"{_PREFERRED}/0/podAffinityTerm"},
            ]
        return self._cause(
            message=f"No pod of {self.subject.ref} may share {rules}.",
            pattern="required anti-affinity",
            fix="Make the anti-affinity preferred instead of required.",
            risk="The pods restart, and one failure may then take down pods that were kept apart.",
            patch=template_patch(self.subject, "json", patch),
            workload=self.subject,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        def preferring(spec: PodSpec) -> PodSpec:
            terms = (structs.replace(term, weight=_STRONGEST) for term in spec.anti_affinity[::-1])
            preferred = (*terms, *spec.preferred_anti_affinity)
            return structs.replace(spec, anti_affinity=(), preferred_anti_affinity=preferred)

        return inventory.with_template(self.subject, preferring)


class HardSpread(Remedy):
    prefix = kind = "spread"
    pod_field = "topologySpreadConstraints"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        workloads = inventory.workloads.items()
        return (each for each, pods in workloads if any(spreads_hard(pod.spec) for pod in pods))

    def _describe(self, inventory: Inventory) -> Cause:
        spec = next(p.spec for p in inventory.pods_of(self.subject) if spreads_hard(p.spec))
        hard = [(index, rule) for index, rule in enumerate(spec.spread) if rule.hard]
        patch: list[dict[str, Any]] = []
        for index, rule in reversed(hard):
            path = f"{_SPREAD}/{index}"
            patch.append({"op": "test", "path": f"{path}/topologyKey", "value": rule.topology_key})
            if rule.topology_key in _soft_keys(spec):
                patch.append({"op": "remove", "path": path})
            else:
                patch += [
                    {"op": "add", "path": f"{path}/whenUnsatisfiable", "value": "ScheduleAnyway"},
                    {"op": "add", "path": f"{path}/minDomains", "value": None},
                ]
        rules = " and ".join(f"{r.topology_key} with maxSkew {r.max_skew}" for _, r in hard)
        return self._cause(
            message=f"{self.subject.ref} must spread over {rules}.",
            pattern=f"a hard spread over {rules}",
            fix="Set whenUnsatisfiable to ScheduleAnyway.",
            risk="The pods restart, and more of them may then be lost with one node or zone.",
            patch=template_patch(self.subject, "json", patch),
            workload=self.subject,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        def softened(spec: PodSpec) -> PodSpec:
            spread = tuple(
                structs.replace(rule, hard=False, min_domains=1)
                for rule in spec.spread
                if not (rule.hard and rule.topology_key in _soft_keys(spec))
            )
            return structs.replace(spec, spread=spread)

        return inventory.with_template(self.subject, softened)


def spreads_hard(spec: PodSpec) -> bool:
    return any(rule.hard for rule in spec.spread)


def _soft_keys(spec: PodSpec) -> set[str]:
    """The API refuses two soft constraints on one key, so a hard one on these is dropped."""
    return {rule.topology_key for rule in spec.spread if not rule.hard}
