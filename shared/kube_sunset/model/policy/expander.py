"""The settings of the price expander."""

from kube_sunset.model.policy.section import Section


class ExpanderSettings(Section):
    pass
