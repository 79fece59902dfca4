"""The settings of the drain rules."""

from kube_sunset.model.policy.section import Section


class DrainSettings(Section):
    pass
