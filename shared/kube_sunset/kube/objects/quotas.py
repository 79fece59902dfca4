"""ResourceQuotas."""

from sys import intern

from kube_sunset.kube.objects.base import (
    KubeObject,
    Wire,
)
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_ceilings
from kube_sunset.model import admission
from kube_sunset.model.selectors import Requirement


class Scope(Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] | None = None


class ScopeSelector(Wire):
    match_expressions: list[Scope] | None = None


class QuotaSpec(Wire):
    hard: Quantities | None = None
    scopes: list[str] | None = None
    scope_selector: ScopeSelector | None = None


class QuotaStatus(Wire):
    hard: Quantities | None = None
    used: Quantities | None = None


class Quota(KubeObject):
    spec: QuotaSpec | None = None
    status: QuotaStatus | None = None

    def record(self, pool: Pool) -> admission.Quota:
        spec, status = self.spec or QuotaSpec(), self.status or QuotaStatus()
        scopes = [*map(Scope, spec.scopes or ())]
        scopes += (spec.scope_selector or ScopeSelector()).match_expressions or ()
        return admission.Quota(
            namespace=intern(self.metadata.namespace),
            name=self.metadata.name,
            # Admission reads the status, which follows the spec within moments.
            hard=milli_ceilings(spec.hard or status.hard),
            used=milli_ceilings(status.used),
            scopes=tuple(
                Requirement(each.scope_name, each.operator, tuple(each.values or ()))
                for each in scopes
            ),
        )
