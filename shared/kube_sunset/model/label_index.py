"""Find what a selector matches without testing every set of labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kube_sunset.model.frozen import Labels
from kube_sunset.model.selectors import Selector


class LabelIndex:
    """An inverted index over (namespace, labels) entries, which are known by their position."""

    def __init__(self, entries: Iterable[tuple[str, Labels]]) -> None:
        self._labels: list[Labels] = []
        self._in_namespace: dict[str, list[int]] = defaultdict(list)
        self._with_label: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        for position, (namespace, labels) in enumerate(entries):
            self._labels.append(labels)
            self._in_namespace[namespace].append(position)
            for key, value in labels.items():
                self._with_label[namespace, key, value].append(position)

    @property
    def namespaces(self) -> list[str]:
        return sorted(self._in_namespace)

    def matching(self, namespace: str, selector: Selector | None) -> list[int]:
        """Return the positions, ascending, of the entries that the selector matches."""
        if selector is None:
            return []
        shortest: Sequence[int] = self._in_namespace.get(namespace, ())
        for requirement in selector.requirements:
            if requirement.operator != "In":
                continue
            lists = [
                self._with_label.get((namespace, requirement.key, value), [])
                for value in set(requirement.values)
            ]
            if sum(map(len, lists)) < len(shortest):
                shortest = (
                    lists[0] if len(lists) == 1 else sorted(i for each in lists for i in each)
                )
        return [position for position in shortest if selector.matches(self._labels[position])]

    def having(self, namespace: str, labels: Labels) -> list[int]:
        """Return the positions of the entries that have all of these labels, at least one."""
        lists = [self._with_label.get((namespace, *label), []) for label in labels.items()]
        if len(lists) == 1:
            return lists[0]
        wanted = labels.items()
        return [each for each in min(lists, key=len) if wanted <= self._labels[each].items()]
