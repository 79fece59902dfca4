"""The settings that choose candidates and time them."""

from kube_sunset.model.policy.section import Section


class ScaleDownSettings(Section):
    pass
