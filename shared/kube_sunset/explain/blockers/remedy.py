"""What every kind of cause provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from kube_sunset.explain.blockers.subjects import Inventory, Ownership, Subject
from kube_sunset.model.plan import Cause
from kube_sunset.model.situation import Situation

# The kinds whose pod template is at `spec.template` and may be changed.
_TEMPLATED = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")


@dataclass(frozen=True)
class Remedy(ABC):
    """One cause on one object. Its ID holds all that is needed to make it again."""

    prefix: ClassVar[str]
    kind: ClassVar[str]
    # The field of a pod that the fix changes, if it changes one.
    pod_field: ClassVar[str] = ""
    subject: Subject

    @property
    def id(self) -> str:
        return f"{self.prefix}-{self.subject.digest}"

    @classmethod
    def named(cls, inventory: Inventory, cause_id: str) -> "Remedy | None":
        """Return the cause of this kind that has the ID, if the cluster has it."""
        remedies = map(cls, cls.subjects(inventory))
        return next((remedy for remedy in remedies if remedy.id == cause_id), None)

    @classmethod
    @abstractmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        """Return the objects that have a cause of this kind, whether or not it holds a node."""

    def describe(self, inventory: Inventory) -> Cause:
        """An operator would revert a patch to what it owns, or lose a guard by it."""
        cause = self._describe(inventory)
        edits = cause.patch or self.pod_field
        if not (edits and (owner := inventory.operator_of(self.subject))):
            return cause
        return cause.model_copy(update={"patch": (), "fix": self._fix_at(owner, cause.fix)})

    @abstractmethod
    def _describe(self, inventory: Inventory) -> Cause: ...

    def _fix_at(self, owner: Ownership, fix: str) -> str:
        fields = owner.operator.pod_fields if owner.operator else {}
        place = fields.get(self.pod_field) or fields.get("*") or "the settings for its pods"
        return f"{fix} Its operator owns the pods, so make the change in {place} of {owner}."

    @abstractmethod
    def fixed(self, inventory: Inventory) -> Situation:
        """Return the situation as the described fix would leave it."""

    def _cause(
        self,
        *,
        message: str,
        pattern: str,
        fix: str,
        risk: str,
        patch: Iterable[str] = (),
        workload: Subject | None = None,
    ) -> Cause:
        return Cause(
            id=self.id,
            kind=self.kind,
            object=self.subject.ref,
            workload=workload.ref if workload else None,
            message=message,
            pattern=pattern,
            fix=fix,
            patch=tuple(patch),
            risk=risk,
        )


def patch_arguments(subject: Subject, patch_type: str, patch: Any) -> tuple[str, ...]:
    return (
        "patch",
        f"{subject.kind.lower()}/{subject.name}",
        f"--namespace={subject.namespace}",
        f"--type={patch_type}",
        f"--patch={json.dumps(patch, separators=(',', ':'))}",
    )


def template_patch(workload: Subject, patch_type: str, patch: Any) -> tuple[str, ...]:
    """Return no patch for a workload whose template kubectl cannot change."""
    return patch_arguments(workload, patch_type, patch) if workload.kind in _TEMPLATED else ()
