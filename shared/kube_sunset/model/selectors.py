"""Label selectors, node selectors and tolerations, as Kubernetes 1.34 matches them."""

import re
from collections.abc import Iterable, Mapping

from kube_sunset.model.frozen import Record

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
NODE_NAME_FIELD = "metadata.name"


def _int64(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


class Requirement(Record, frozen=True, order=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """A requirement that the API could not parse matches nothing."""
        value = labels.get(self.key)
        if self.operator == "In":
            return value in self.values
        if self.operator == "NotIn":
            return bool(self.values) and value not in self.values
        if self.operator in ("Exists", "DoesNotExist"):
            return not self.values and (value is not None) == (self.operator == "Exists")
        if self.operator not in ("Gt", "Lt") or value is None or len(self.values) != 1:
            return False
        have, bound = _int64(value), _int64(self.values[0])
        if have is None or bound is None:
            return False
        return have > bound if self.operator == "Gt" else have < bound

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        values = f" ({', '.join(self.values)})" if self.values else ""
        return f"{self.key} {self.operator}{values}"


class Selector(Record, frozen=True, cache_hash=True):
    """Requirements that must all hold. With none it matches everything; null is `None`."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str], expressions: Iterable[Requirement] = ()) -> "Selector":
        pairs = (Requirement(key, "In", (value,)) for key, value in labels.items())
        return cls(tuple(sorted({*pairs, *expressions})))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ", ".join(map(str, self.requirements)) or "any labels"


class NodeSelectorTerm(Record, frozen=True):
    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.expressions or self.fields)
            and all(expression.matches(labels) for expression in self.expressions)
            and all(
                field.operator in ("In", "NotIn")
                and len(field.values) == 1
                and field.matches({NODE_NAME_FIELD: name})
                for field in self.fields
            )
        )

    def __str__(self) -> str:
        return ", ".join(map(str, self.expressions + self.fields))


# Terms of which one must hold. `None` is no constraint; no terms at all match no node.
NodeSelector = tuple[NodeSelectorTerm, ...] | None


def selects_node(selector: NodeSelector, name: str, labels: Mapping[str, str]) -> bool:
    return selector is None or any(term.matches(name, labels) for term in selector)


class Taint(Record, frozen=True, order=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def __str__(self) -> str:
        return (
            f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"
        )


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (
                self.operator == "Exists"
                or (self.operator in ("", "Equal") and self.value == taint.value)
            )
        )


CORDON_TAINT = Taint("node.kubernetes.io/unschedulable")
# On the nodes that `apply` has yet to drain: pods go there only if they fit nowhere else.
RETIRING_TAINT = Taint("kube-sunset.io/retiring", effect="PreferNoSchedule")


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)
