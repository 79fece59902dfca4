"""InterPodAffinity: required terms filter, preferred ones score, and most bind both pods."""

from collections import defaultdict
from collections.abc import Sequence

from kube_sunset.model.pod import PodAffinityTerm
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.plugins.label_keys import with_label_keys
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import Tables

# What an existing pod's required affinity adds to the score of a pod that it matches.
_HARD_AFFINITY_WEIGHT = 1
_NAMESPACE_NAME = "kubernetes.io/metadata.name"


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._rules: dict[int, list[Rule]] = defaultdict(list)
        self._groups: dict[object, int] = {}
        # By a term's rule, the classes that have the term.
        owners: dict[Rule, list[int]] = defaultdict(list)
        for each in tables.classes:
            spec = each.spec
            if spec.affinity:
                self._require(each)
                for term in spec.affinity:
                    rule = self._rule(Kind.PREFER_PODS, each, term, _HARD_AFFINITY_WEIGHT)
                    owners[rule].append(each.position)
            for term in spec.anti_affinity:
                rule = self._rule(Kind.AVOID, each, term, 0)
                self._add(each.position, rule)
                owners[rule].append(each.position)
            for terms, sign in ((spec.preferred_affinity, 1), (spec.preferred_anti_affinity, -1)):
                for term in terms:
                    rule = self._rule(Kind.PREFER_PODS, each, term, sign * term.weight)
                    self._add(each.position, rule)
                    owners[rule].append(each.position)
        for rule, positions in owners.items():
            mirrored = rule._replace(group=tables.group(positions))
            for matched in tables.groups.values[rule.group]:
                self._add(matched, mirrored)

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        return self._rules.get(pods.position, ())

    def objection(self, pods: PodClass) -> str:
        spec = pods.spec
        terms = [f"away from {t.selector} by {t.topology_key}" for t in spec.anti_affinity]
        terms += [f"near {t.selector} by {t.topology_key}" for t in spec.affinity]
        if terms:
            return f"a breach of pod affinity rules (it must be {'; '.join(terms)})"
        rivals = (
            self.tables.classes[rival].pod.key
            for rule in self.rules(pods)
            if rule.kind == Kind.AVOID
            for rival in self.tables.groups.values[rule.group]
        )
        return f"a pod whose anti-affinity forbids it (such as {next(rivals, 'none')})"

    def _add(self, position: int, rule: Rule) -> None:
        """The same filter twice is one filter, but the same score twice counts twice."""
        rules = self._rules[position]
        if rule.kind == Kind.PREFER_PODS or rule not in rules:
            rules.append(rule)

    def _require(self, pods: PodClass) -> None:
        """A peer counts only if it matches every required term."""
        tables = self.tables
        matches = (tables.groups.values[self._group(pods, term)] for term in pods.spec.affinity)
        peers = set.intersection(*map(set, matches))
        group, may_be_first = tables.group(sorted(peers)), pods.position in peers
        for term in pods.spec.affinity:
            key = tables.label_key(term.topology_key)
            self._add(pods.position, Rule(Kind.JOIN, group, key, may_be_first))

    def _rule(self, kind: Kind, pods: PodClass, term: PodAffinityTerm, amount: int) -> Rule:
        return Rule(kind, self._group(pods, term), self.tables.label_key(term.topology_key), amount)

    def _group(self, pods: PodClass, term: PodAffinityTerm) -> int:
        keys = term.match_label_keys, term.mismatch_label_keys
        selector = with_label_keys(term.selector, pods.labels, *keys)
        named = term.namespaces or (() if term.namespace_selector else (pods.namespace,))
        name = (selector, named, term.namespace_selector)
        if name not in self._groups:
            spaces = set(named)
            if wanted := term.namespace_selector:
                labels = self.tables.cluster.namespace_labels
                for space in self.tables.index.namespaces:
                    if wanted.matches({_NAMESPACE_NAME: space, **labels.get(space, {})}):
                        spaces.add(space)
            found = (each for space in spaces for each in self.tables.selected(space, selector))
            self._groups[name] = self.tables.group(sorted(found))
        return self._groups[name]
