"""Label selectors and node selectors."""

from sys import intern

from kube_sunset.kube.objects.base import Strings, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector


class Expression(Wire):
    key: str
    operator: str
    values: list[str] | None = None


class LabelSelector(Wire):
    match_labels: Strings | None = None
    match_expressions: list[Expression] | None = None


class NodeTerm(Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None

    def record(self) -> NodeSelectorTerm:
        return NodeSelectorTerm(
            requirements_of(self.match_expressions), requirements_of(self.match_fields)
        )


class NodeTerms(Wire):
    node_selector_terms: list[NodeTerm] | None = None


def requirements_of(expressions: list[Expression] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(intern(each.key), intern(each.operator), tuple(each.values or ()))
        for each in expressions or ()
    )


def selector_of(selector: LabelSelector | None, pool: Pool) -> Selector | None:
    return None if selector is None else pool.convert(_selector, selector)


def node_selector_of(terms: NodeTerms | None, pool: Pool) -> NodeSelector:
    return None if terms is None else pool.convert(_node_selector, terms)


def _selector(selector: LabelSelector, pool: Pool) -> Selector:
    return Selector.of(selector.match_labels or {}, requirements_of(selector.match_expressions))


def _node_selector(terms: NodeTerms, pool: Pool) -> NodeSelector:
    return tuple(term.record() for term in terms.node_selector_terms or ())
