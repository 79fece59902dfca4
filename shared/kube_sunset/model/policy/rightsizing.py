"""The settings of right-sizing."""

from kube_sunset.model.policy.section import Section


class RightsizingSettings(Section):
    pass
