"""`matchLabelKeys` and `mismatchLabelKeys`, which spread and pod affinity share."""

from kube_sunset.model.frozen import Labels
from kube_sunset.model.selectors import Requirement, Selector


def with_label_keys(
    selector: Selector | None, labels: Labels, same: tuple[str, ...], other: tuple[str, ...] = ()
) -> Selector | None:
    """Newer API servers have merged these already. Doing it twice is harmless."""
    if selector is None or not (same or other):
        return selector
    added = [
        Requirement(key, operator, (labels[key],))
        for keys, operator in ((same, "In"), (other, "NotIn"))
        for key in keys
        if key in labels
    ]
    return Selector.of({}, [*selector.requirements, *added])
